/** Tracks a receiver's health, and decides when a notice or an automatic recovery is due. */
import type { NoticeType } from '../domain/event.js';
import type { AttemptError, Hint, TimedOutcome } from '../domain/outcome.js';
import type { RetrySettings } from '../domain/retry-policy.js';

/** A failure streak runs from a failure to the next success. */
export interface Health {
  /** These three times may be `HEALTH_LAG_MS` out of date. An answer is any HTTP reply, even to a test event. */
  lastAnswerAt: number | null;
  lastSuccessAt: number | null;
  lastFailureAt: number | null;
  /** The error and hint of the last failure. */
  error: AttemptError | null;
  hint: Hint | null;
  failingSince: number | null;
  /** The failures in this streak. Counting stops at the number that a notice needs. */
  failures: number;
  /** Whether a delivery has run out of attempts in this failure streak. */
  hasGivenUp: boolean;
  /** Whether a `receiver.failing` notice was written, and no `receiver.recovered` has followed it. */
  isToldFailing: boolean;
  /** Whether a delivery has ended undelivered since the last `receiver.events_undelivered` notice. */
  hasUntold: boolean;
  /**
   * The next `receiver.events_undelivered` notice is due an hour after this time. It is the time of the last notice,
   * unless `withUndelivered` has moved it forward to gather more deliveries.
   */
  undeliveredToldAt: number | null;
  /** When to make a trial redelivery: one failed event is sent again, to see whether the receiver is back. */
  trialAt: number | null;
  /** When to recover what has failed since `recoverSince`. */
  recoverAt: number | null;
  recoverSince: number | null;
}

/** The stored times may lag by this much, so that a busy receiver's row is not written for every send. */
export const HEALTH_LAG_MS = 60_000;

const FAILURES_FOR_NOTICE = 3;
const BETWEEN_UNDELIVERED_NOTICES_MS = 3_600_000;
/** Deliveries tend to fail together, and a notice written at the first failure would count only that one. */
const GATHER_UNDELIVERED_MS = 5_000;
export const AUTO_RECOVERIES = 3;

/** With the default backoff, these three periods are three minutes, an hour and three days. */
const failingMsForNotice = ({ initialMs }: RetrySettings): number => 3 * initialMs;
const trialEveryMs = ({ initialMs }: RetrySettings): number => 60 * initialMs;
const trialsForMs = (retry: RetrySettings): number => 72 * trialEveryMs(retry);

export interface Circumstances {
  now: number;
  retry: RetrySettings;
  autoRecover: boolean;
}

/** Null if the failure streak will be too old for a trial by then, so that `next_recovery_at` makes no false promise. */
function nextTrialAt(failingSince: number | null, now: number, retry: RetrySettings): number | null {
  const at = now + trialEveryMs(retry);
  return isWithinTrialPeriod(failingSince, at, retry) ? at : null;
}

const isWithinTrialPeriod = (failingSince: number | null, at: number, retry: RetrySettings): boolean =>
  failingSince !== null && at < failingSince + trialsForMs(retry);

const lagging = (stored: number | null, at: number): number =>
  stored === null || at >= stored + HEALTH_LAG_MS ? at : stored;

/** Records an HTTP reply. This is the only change that a test event makes to a receiver's health. */
export function withAnswerNoted(health: Health, { httpStatus, startedAt, durationMs }: TimedOutcome): Health {
  if (httpStatus === null) return health;
  return { ...health, lastAnswerAt: lagging(health.lastAnswerAt, startedAt + durationMs) };
}

/** The first undelivered delivery sets the time of the notice. Later deliveries do not postpone it. */
function withUndelivered(health: Health, now: number): Health {
  if (health.hasUntold) return health;
  const earliest = now + GATHER_UNDELIVERED_MS - BETWEEN_UNDELIVERED_NOTICES_MS;
  return {
    ...health,
    hasUntold: true,
    undeliveredToldAt: Math.max(health.undeliveredToldAt ?? earliest, earliest),
  };
}

/** `isGivenUp` means that the attempt failed and was its delivery's last. */
export function healthAfter(
  before: Health,
  outcome: TimedOutcome,
  isGivenUp: boolean,
  { now, retry, autoRecover }: Circumstances,
): Health {
  const health = withAnswerNoted(before, outcome);
  const endedAt = Math.min(outcome.startedAt + outcome.durationMs, now);
  if (outcome.error) {
    const failingSince = health.failingSince ?? endedAt;
    return {
      ...(isGivenUp ? withUndelivered(health, now) : health),
      lastFailureAt: lagging(health.lastFailureAt, endedAt),
      error: outcome.error,
      hint: outcome.hint,
      failingSince,
      failures: Math.min(health.failures + 1, FAILURES_FOR_NOTICE),
      ...(isGivenUp &&
        !health.hasGivenUp && { hasGivenUp: true, trialAt: nextTrialAt(failingSince, now, retry) }),
    };
  }
  const recoverSince = Math.min(health.recoverSince ?? Infinity, health.failingSince ?? now);
  return {
    ...health,
    lastSuccessAt: lagging(health.lastSuccessAt, endedAt),
    failingSince: null,
    failures: 0,
    hasGivenUp: false,
    trialAt: null,
    ...(autoRecover && health.hasGivenUp && { recoverAt: now, recoverSince }),
  };
}

function failingNoticeAt({ failingSince, failures, isToldFailing }: Health, retry: RetrySettings): number {
  const needsNotice = failingSince !== null && failures >= FAILURES_FOR_NOTICE && !isToldFailing;
  return needsNotice ? failingSince + failingMsForNotice(retry) : Infinity;
}

function undeliveredNoticeAt({ hasUntold, undeliveredToldAt }: Health): number {
  if (!hasUntold) return Infinity;
  return undeliveredToldAt === null ? 0 : undeliveredToldAt + BETWEEN_UNDELIVERED_NOTICES_MS;
}

/** When the next notice becomes due if no further attempt is made. */
export function noticeAt(health: Health, retry: RetrySettings): number | null {
  const at = Math.min(failingNoticeAt(health, retry), undeliveredNoticeAt(health));
  return at === Infinity ? null : at;
}

/** The notices that are due now, and the health to store with them. */
export function noticesDue(
  before: Health,
  { now, retry }: Circumstances,
): { notices: NoticeType[]; health: Health } {
  const [notices, health]: [NoticeType[], Health] = [[], { ...before }];
  if (before.isToldFailing && before.failingSince === null) {
    notices.push('receiver.recovered');
    health.isToldFailing = false;
  }
  if (failingNoticeAt(before, retry) <= now) {
    notices.push('receiver.failing');
    health.isToldFailing = true;
  }
  if (undeliveredNoticeAt(before) <= now) {
    notices.push('receiver.events_undelivered');
    Object.assign(health, { hasUntold: false, undeliveredToldAt: now });
  }
  return { notices, health };
}

/** Call this when `trialAt` has come. It says whether to make a trial redelivery, and sets the time of the next. */
export function trialDue(
  health: Health,
  { now, retry, autoRecover }: Circumstances,
): { isWanted: boolean; health: Health } {
  return {
    isWanted: autoRecover && isWithinTrialPeriod(health.failingSince, now, retry),
    health: { ...health, trialAt: nextTrialAt(health.failingSince, now, retry) },
  };
}

export interface RecoveryFacts extends Pick<Health, 'trialAt' | 'recoverAt'> {
  /** Whether an event that failed in this streak has automatic recoveries left, or is being tried now. */
  hasRecoverable: boolean;
}

/** A receiver's `next_recovery_at`. */
export function nextRecoveryAt(
  { trialAt, recoverAt, hasRecoverable }: RecoveryFacts,
  autoRecover: boolean,
): number | null {
  return autoRecover ? (recoverAt ?? (hasRecoverable ? trialAt : null)) : null;
}
