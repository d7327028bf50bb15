/**
 * A receiver's gate says when a send may begin, how many may run at once, and why a job waits. Claims, retries, the
 * last check before a send, the journal and the status all use these functions, so they cannot disagree.
 *
 * To add a reason to wait, add a line to `gateOf`. If it needs a new fact, read that in db/queue/facts.ts.
 */
import type { JobState, Priority, WaitingFor } from '../domain/delivery.js';
import { FULL_WINDOW, spacingOf, type Throttle, type TimeoutStreak } from './throttle.js';

/** What the gate needs to know about a receiver. Most receivers have none of these fields set. */
export interface GateFacts {
  isDisabled?: boolean;
  isHeld?: boolean;
  isPaused?: boolean;
  pausedUntil?: number;
  maxPerMinute?: number;
  maxConcurrent?: number;
  /** Whether deliveries go one at a time, in order. If so, `firstSeq` is the lowest `seq` of its jobs that are not tests. */
  isOrdered?: boolean;
  firstSeq?: number;
  throttle?: Throttle;
  /** The last slot (a reserved start time for one send). It is kept only while the receiver's sends are spaced. */
  lastSendAt?: number;
  /** Whether the receiver has jobs that wait for a retry. Needed only during a timeout streak. */
  hasRetries?: boolean;
  /** Whether every sending process suspects its own network. Needed only after a failure that was blamed on us. */
  isEgressDown?: boolean;
}

export interface JobKind {
  priority: Priority;
  /** Whether the delivery has had an attempt. If so, it has an open workflow. */
  isRetry: boolean;
}

/** What the gate needs to know about a job. */
export interface GatedJob extends JobKind {
  /** The job's place in an ordered receiver's line. */
  seq: number;
}

export interface Gate {
  /** Each reason to wait, and when it ends. The journal shows the first reason that has not ended. */
  waits: { reason: WaitingFor; until: number }[];
  /** The least time between the starts of two sends, and the first slot that is free. */
  spacingMs: number;
  freeSlotAt: number;
  /** The receiver's concurrency limit. */
  limit: number;
}

/**
 * Only another event can show whether the server is down or one event hangs. So a timeout streak lets 32 first attempts
 * through with no cooldown, and allows 8 at once even if the throttle's limit is lower.
 */
const FIRST_EVENTS = { inAll: 32, atOnce: 8 };

export const firstEventsLeft = ({ events }: TimeoutStreak): number =>
  Math.max(FIRST_EVENTS.inAll - events, 0);

/**
 * When the throttle lets this job go, and with what concurrency limit. A test event ignores a timeout streak, because
 * its purpose is to see whether the receiver is back.
 */
function allowedByThrottle(
  receiver: GateFacts,
  { priority, isRetry }: JobKind,
): { at: number; limit: number } {
  const { window = FULL_WINDOW, streak } = receiver.throttle ?? {};
  const limit = window < FULL_WINDOW ? Math.max(Math.floor(window), 1) : Infinity;
  if (!streak) return { at: 0, limit };
  if (priority === 'test') return { at: 0, limit: Infinity };
  if (isRetry) return { at: streak.cooldownUntil, limit: 1 };

  const left = firstEventsLeft(streak);
  if (left > 0) return { at: 0, limit: Math.min(left, Math.max(limit, FIRST_EVENTS.atOnce)) };
  // Each new event that times out leaves one more workflow open. So while there are retries, they try the receiver, and
  // a new event waits until `newEventAt`. At an ordered receiver the retries are behind this job, and cannot go first.
  const leavesToRetries = receiver.hasRetries && !receiver.isOrdered;
  return { at: Math.min(streak.newEventAt, leavesToRetries ? Infinity : streak.cooldownUntil), limit: 1 };
}

export function spacingFor({ maxPerMinute = Infinity, throttle }: GateFacts): number {
  return Math.max(60_000 / maxPerMinute, throttle ? spacingOf(throttle) : 0);
}

export function gateOf(receiver: GateFacts, job: GatedJob): Gate {
  const { throttle, maxConcurrent = Infinity, lastSendAt = 0, firstSeq = Infinity } = receiver;
  const isTest = job.priority === 'test';
  const isInLine = receiver.isOrdered && !isTest;
  const allowed = allowedByThrottle(receiver, job);
  const excused = receiver.isEgressDown && !isTest ? throttle?.excused : undefined;
  const spacingMs = spacingFor(receiver);
  return {
    waits: [
      { reason: 'turn', until: receiver.isDisabled ? Infinity : 0 },
      { reason: 'hold', until: receiver.isHeld ? Infinity : 0 },
      { reason: 'resume', until: receiver.isPaused && !isTest ? (receiver.pausedUntil ?? Infinity) : 0 },
      { reason: 'turn', until: isInLine && job.seq > firstSeq ? Infinity : 0 },
      { reason: 'service', until: excused?.cooldownUntil ?? 0 },
      { reason: 'turn', until: allowed.at },
      { reason: 'rate_limit', until: throttle?.notBefore ?? 0 },
    ],
    spacingMs,
    freeSlotAt: lastSendAt + spacingMs,
    limit: Math.min(maxConcurrent, allowed.limit, excused || isInLine ? 1 : Infinity),
  };
}

/** Why the receiver's jobs wait. Undefined if only the service's own load can delay them. */
export function reasonToWait({ waits, spacingMs }: Gate, now: number): WaitingFor | undefined {
  return waits.find(({ until }) => until > now)?.reason ?? (spacingMs > 0 ? 'rate_limit' : undefined);
}

/** A spaced send gets its lease this early, so that the time to start its workflow does not make it miss its slot. */
const LEAD_MS = 500;
/** Lease times are rounded down to a multiple of this, so that one claim serves several sends. */
const LEASES_TOGETHER_MS = 250;

/** No slot is reserved further ahead than this. */
export const LONGEST_WAIT_FOR_SLOT_MS = 1_500;
/** A send that is later than this for its slot goes back to the queue. Otherwise a delay would end in a burst. */
const slotLastsMs = (spacingMs: number): number => Math.max(spacingMs / 10, 250);

const opensAt = ({ waits }: Gate): number => Math.max(...waits.map(({ until }) => until));

/** When the receiver can have another lease. `unbegun` counts its leases whose sends have not begun. */
export function leaseAt(gate: Gate, unbegun: number, now: number): number {
  if (gate.spacingMs === 0) return opensAt(gate);
  const earlyAt = Math.max(gate.freeSlotAt, now + unbegun * gate.spacingMs) - LEAD_MS;
  return Math.max(opensAt(gate), earlyAt - (earlyAt % LEASES_TOGETHER_MS));
}

/** The last check before a leased job connects. A spaced send must pass the `slot` that it reserved. */
export function maySend(
  gate: Gate,
  { otherSends, now }: { otherSends: number; now: number },
  slot = -Infinity,
): boolean {
  const hasSlot = gate.spacingMs === 0 || now <= slot + slotLastsMs(gate.spacingMs);
  return hasSlot && otherSends < gate.limit && opensAt(gate) <= now;
}

/** A pending delivery, as the journal finds it. */
export interface JobFacts extends GatedJob {
  now: number;
  state: JobState;
  availableAt: number;
  leaseUntil?: number;
  /** Whether a fault of ours delays its attempt. */
  isStalled: boolean;
  receiver: GateFacts;
}

/** The `waiting_for` field of a journal entry. A hold or a pause that outlasts a backoff is named in its place. */
export function waitingFor(job: JobFacts): WaitingFor | null {
  const { now, state, availableAt, leaseUntil = 0, receiver, isStalled } = job;
  if (state === 'sending' && leaseUntil > now) return null;
  const gate = gateOf(receiver, job);
  if (state === 'backoff' && availableAt > now) {
    const stop = gate.waits.find(
      ({ reason, until }) => (reason === 'hold' || reason === 'resume') && until > availableAt,
    );
    return stop?.reason ?? 'retry';
  }
  return reasonToWait(gate, now) ?? (isStalled ? 'service' : 'turn');
}
