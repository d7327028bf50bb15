/** All that follows from the end of one attempt. */
import type { DeliveryStatus } from '../domain/delivery.js';
import type { NoticeType } from '../domain/event.js';
import type { TimedOutcome } from '../domain/outcome.js';
import { type Circumstances, type Health, healthAfter, noticesDue } from './health.js';
import { isTimeout, type Pace, paceAfter } from './pace.js';

export interface ReceiverState {
  health: Health;
  pace: Pace | null;
}

export interface EndedAttempt {
  outcome: TimedOutcome;
  /** Null after a delivery's last attempt. */
  backoffMs: number | null;
  isTest: boolean;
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
  const status = statusAfter(attempt);
  // A test is no failure of a spell. If its timeout counted, a receiver would rest before its notice could fall due.
  const keepsPace = attempt.isTest && isTimeout(attempt.outcome);
  const pace = keepsPace ? before.pace : paceAfter(before.pace, attempt.outcome, circumstances.retry);
  if (attempt.isTest) return { status, pace, health: before.health, notices: [] };
  const health = healthAfter(before.health, attempt.outcome, status === 'failed', circumstances);
  return { status, pace, ...noticesDue(health, circumstances) };
}
