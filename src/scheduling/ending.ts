/** Works out the delivery's status, and the receiver's throttle, health and notices, when an attempt ends. */
import type { DeliveryStatus } from '../domain/delivery.js';
import type { NoticeType } from '../domain/event.js';
import { type AttemptFacts, isEventsFault } from './blame.js';
import { type Circumstances, type Health, healthAfter, withAnswerNoted, noticesDue } from './health.js';
import { type Throttle, throttleAfter } from './throttle.js';

export interface ReceiverState {
  health: Health;
  throttle: Throttle | null;
}

export interface EndedAttempt extends AttemptFacts {
  /** Null after a delivery's last attempt. */
  backoffMs: number | null;
  isCancelled: boolean;
}

export interface Ending extends ReceiverState {
  status: DeliveryStatus;
  notices: NoticeType[];
}

/** A success counts even after a cancellation, since the receiver has the event. */
function statusAfter({ outcome, backoffMs, isCancelled }: EndedAttempt): DeliveryStatus {
  if (!outcome.error) return 'succeeded';
  if (isCancelled) return 'cancelled';
  return backoffMs === null ? 'failed' : 'pending';
}

export function endingOf(attempt: EndedAttempt, before: ReceiverState, circumstances: Circumstances): Ending {
  const { outcome, previousError } = attempt;
  const status = statusAfter(attempt);
  const throttle = isEventsFault(attempt, before.throttle)
    ? before.throttle
    : throttleAfter(before.throttle, { outcome, isRetry: previousError !== null }, circumstances.retry);
  if (attempt.isTest)
    return { status, throttle, health: withAnswerNoted(before.health, outcome), notices: [] };
  const health = healthAfter(before.health, outcome, status === 'failed', circumstances);
  return { status, throttle, ...noticesDue(health, circumstances) };
}
