/**
 * The gate: when may this receiver begin a send, how many at once, and why does it wait? The claim, a waking retry, the
 * last check, the journal and the status all ask here.
 */
import type { JobState, Priority, WaitingFor } from '../domain/delivery.js';
import { FULL_WINDOW, spacingOf, type Throttle, type TimeoutStreak } from './throttle.js';

/** What the gate needs to know of a receiver. Most receivers have none of these. */
export interface GateFacts {
  isDisabled?: boolean;
  isHeld?: boolean;
  isPaused?: boolean;
  pausedUntil?: number;
  maxPerMinute?: number;
  maxConcurrent?: number;
  throttle?: Throttle;
  /** The last slot that was reserved. Kept only while its sends are spaced. */
  lastSendAt?: number;
  /** Whether it has deliveries that wait for a retry. Needed only during a timeout streak. */
  hasRetries?: boolean;
  /** Whether every process that sends doubts its own network. Needed only after an excused failure. */
  isEgressDown?: boolean;
}

/** What the gate needs to know of a delivery. */
export interface JobKind {
  priority: Priority;
  /** Whether it has had an attempt, and so has a workflow that is open. */
  isRetry: boolean;
}

export interface Gate {
  /** Each reason for which no send begins, and until when. The first that holds is the one that is shown. */
  waits: { reason: WaitingFor; until: number }[];
  /** The least time between the starts of two sends, and the first slot that is free. */
  spacingMs: number;
  freeSlotAt: number;
  /** The receiver's concurrency limit. */
  limit: number;
}

/** Only another event can tell whether a timeout was the event's or the receiver's, so this many are tried at once. */
const FIRST_EVENTS = { inAll: 32, atOnce: 8 };

export const firstEventsLeft = ({ events }: TimeoutStreak): number =>
  Math.max(FIRST_EVENTS.inAll - events, 0);

/** What a receiver's throttle allows. A test asks whether the receiver is back, and so waits for no other try. */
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
  // Each new event leaves one more workflow open, so the retries do the trying while there are any.
  return { at: Math.min(streak.newEventAt, receiver.hasRetries ? Infinity : streak.cooldownUntil), limit: 1 };
}

export function spacingFor({ maxPerMinute = Infinity, throttle }: GateFacts): number {
  return Math.max(60_000 / maxPerMinute, throttle ? spacingOf(throttle) : 0);
}

export function gateOf(receiver: GateFacts, job: JobKind): Gate {
  const { throttle, maxConcurrent = Infinity, lastSendAt = 0 } = receiver;
  const isTest = job.priority === 'test';
  const allowed = allowedByThrottle(receiver, job);
  const excused = receiver.isEgressDown && !isTest ? throttle?.excused : undefined;
  const spacingMs = spacingFor(receiver);
  return {
    waits: [
      { reason: 'turn', until: receiver.isDisabled ? Infinity : 0 },
      { reason: 'hold', until: receiver.isHeld ? Infinity : 0 },
      { reason: 'resume', until: receiver.isPaused && !isTest ? (receiver.pausedUntil ?? Infinity) : 0 },
      { reason: 'service', until: excused?.cooldownUntil ?? 0 },
      { reason: 'turn', until: allowed.at },
      { reason: 'rate_limit', until: throttle?.notBefore ?? 0 },
    ],
    spacingMs,
    freeSlotAt: lastSendAt + spacingMs,
    limit: Math.min(maxConcurrent, allowed.limit, excused ? 1 : Infinity),
  };
}

/** What keeps the receiver's deliveries waiting, if anything does but the service's own load. */
export function reasonToWait({ waits, spacingMs }: Gate, now: number): WaitingFor | undefined {
  return waits.find(({ until }) => until > now)?.reason ?? (spacingMs > 0 ? 'rate_limit' : undefined);
}

/** A spaced send gets its lease early, so that starting its workflow costs no slot, and with others, so that claims are few. */
const LEAD_MS = 500;
const LEASES_TOGETHER_MS = 250;

/** No slot is reserved further ahead than this. */
export const LONGEST_WAIT_FOR_SLOT_MS = 1_500;
/** A send that misses its slot by more than this goes back to the queue, so that a stall ends in no burst. */
const slotLastsMs = (spacingMs: number): number => Math.max(spacingMs / 10, 250);

const opensAt = ({ waits }: Gate): number => Math.max(...waits.map(({ until }) => until));

/** When the receiver can have one more lease, given how many of its leases have yet to begin their sends. */
export function leaseAt(gate: Gate, unbegun: number, now: number): number {
  if (gate.spacingMs === 0) return opensAt(gate);
  const earlyAt = Math.max(gate.freeSlotAt, now + unbegun * gate.spacingMs) - LEAD_MS;
  return Math.max(opensAt(gate), earlyAt - (earlyAt % LEASES_TOGETHER_MS));
}

/** The last check before connecting, by a delivery that has its lease. A spaced send must have reserved a `slot`. */
export function maySend(
  gate: Gate,
  { otherSends, now }: { otherSends: number; now: number },
  slot = -Infinity,
): boolean {
  const hasSlot = gate.spacingMs === 0 || now <= slot + slotLastsMs(gate.spacingMs);
  return hasSlot && otherSends < gate.limit && opensAt(gate) <= now;
}

/** A pending delivery, as the journal finds it. */
export interface JobFacts extends JobKind {
  now: number;
  state: JobState;
  availableAt: number;
  leaseUntil?: number;
  /** Whether a fault of ours keeps it from its attempt. */
  isStalled: boolean;
  receiver: GateFacts;
}

/** An entry's `waiting_for`. */
export function waitingFor(job: JobFacts): WaitingFor | null {
  const { now, state, availableAt, leaseUntil = 0, receiver, isStalled } = job;
  if (state === 'sending' && leaseUntil > now) return null;
  if (state === 'backoff' && availableAt > now) return 'retry';
  return reasonToWait(gateOf(receiver, job), now) ?? (isStalled ? 'service' : 'turn');
}
