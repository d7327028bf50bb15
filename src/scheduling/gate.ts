/**
 * The gate: when may this receiver begin a send, how many at once, and why does it wait? The claim, a waking retry, the
 * last check, the journal and the status all ask here.
 */
import type { JobState, WaitingFor } from '../domain/delivery.js';
import type { Pace } from './pace.js';

/** What the gate needs to know of a receiver. Most receivers have none of these. */
export interface GateFacts {
  isDisabled?: boolean;
  isHeld?: boolean;
  isPaused?: boolean;
  pausedUntil?: number;
  maxPerMinute?: number;
  maxConcurrent?: number;
  pace?: Pace;
  /** Kept only while its sends are spaced. */
  lastSendAt?: number;
}

export interface Gate {
  /** Each reason for which no send begins, and until when. The first that holds is the one that is shown. */
  waits: { reason: WaitingFor; until: number }[];
  /** The least time between the starts of two sends. */
  spacingMs: number;
  /** The receiver's own limit on sends under way. */
  limit: number;
}

export function gateOf(receiver: GateFacts, isTest: boolean): Gate {
  const { pace, maxPerMinute = Infinity, maxConcurrent = Infinity, lastSendAt = -Infinity } = receiver;
  const spacingMs = Math.max(60_000 / maxPerMinute, pace?.spacingMs ?? 0);
  // A test asks whether a receiver that times out is back, and so waits for no other try.
  const paceSize = isTest && pace?.timeouts ? undefined : pace?.size;
  return {
    waits: [
      { reason: 'turn', until: receiver.isDisabled ? Infinity : 0 },
      { reason: 'hold', until: receiver.isHeld ? Infinity : 0 },
      { reason: 'resume', until: receiver.isPaused && !isTest ? (receiver.pausedUntil ?? Infinity) : 0 },
      { reason: 'turn', until: isTest ? 0 : (pace?.timeouts?.restUntil ?? 0) },
      {
        reason: 'rate_limit',
        until: Math.max(pace?.notBefore ?? 0, spacingMs > 0 ? lastSendAt + spacingMs : 0),
      },
    ],
    spacingMs,
    limit: Math.min(maxConcurrent, paceSize ?? Infinity),
  };
}

/** What keeps the receiver's deliveries waiting, if anything does but the service's own load. */
export function reasonToWait({ waits, spacingMs }: Gate, now: number): WaitingFor | undefined {
  return waits.find(({ until }) => until > now)?.reason ?? (spacingMs > 0 ? 'rate_limit' : undefined);
}

/** A spaced send gets its lease this much early, so that starting its workflow does not slow the pace. */
const LEAD_MS = 500;

/** When the receiver can have one more lease, given how many of its leases have yet to begin their sends. */
export function leaseAt({ waits, spacingMs }: Gate, unbegun: number, now: number): number {
  return Math.max(
    ...waits.map(({ reason, until }) =>
      reason === 'rate_limit' ? Math.max(until, now) + unbegun * spacingMs - LEAD_MS : until,
    ),
  );
}

export type LastCheck =
  /** A spaced send must first win this `slot` from the other processes. */
  { next: 'send'; slot?: number } | { next: 'sleep'; ms: number } | { next: 'queue' };

/** A spaced send that is this late, at most, does not push back those after it. */
const FORGIVEN_MS = 25;

/** Asked last thing before connecting, by a delivery that has its lease. */
export function lastCheck(gate: Gate, otherSends: number, now: number): LastCheck {
  if (otherSends >= gate.limit || leaseAt(gate, 0, now) > now) return { next: 'queue' };
  const sendAt = Math.max(...gate.waits.map(({ until }) => until));
  if (sendAt > now) return { next: 'sleep', ms: sendAt - now };
  if (gate.spacingMs === 0) return { next: 'send' };
  return { next: 'send', slot: Math.max(sendAt, now - Math.min(gate.spacingMs / 2, FORGIVEN_MS)) };
}

/** A pending delivery, as the journal finds it. */
export interface Standing {
  now: number;
  state: JobState;
  availableAt: number;
  leaseUntil?: number;
  isTest: boolean;
  /** Whether a fault of ours keeps it from its attempt. */
  isStalled: boolean;
  receiver: GateFacts;
}

/** An entry's `waiting_for`. */
export function waitingFor(standing: Standing): WaitingFor | null {
  const { now, state, availableAt, leaseUntil = 0, receiver, isTest, isStalled } = standing;
  if (state === 'sending' && leaseUntil > now) return null;
  if (state === 'backoff' && availableAt > now) return 'retry';
  return reasonToWait(gateOf(receiver, isTest), now) ?? (isStalled ? 'service' : 'turn');
}
