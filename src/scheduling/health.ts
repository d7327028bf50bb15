/** What does an attempt do to its receiver's health, and which notice or automatic recovery follows? */
import type { NoticeType } from '../domain/event.js';
import type { AttemptError, Hint, TimedOutcome } from '../domain/outcome.js';
import type { RetrySettings } from '../domain/retry-policy.js';

/** A spell runs from a failure to the next success. */
export interface Health {
  /** These three may be `HEALTH_LAG_MS` behind the attempts. An answer is any HTTP reply, also to a test. */
  lastAnswerAt: number | null;
  lastSuccessAt: number | null;
  lastFailureAt: number | null;
  /** Of the last failure. */
  error: AttemptError | null;
  hint: Hint | null;
  failingSince: number | null;
  /** In this spell, counted no further than a notice needs. */
  failures: number;
  /** Whether a delivery has run out of attempts in this spell. */
  hasGivenUp: boolean;
  isToldFailing: boolean;
  /** Whether deliveries have ended undelivered since the last notice of that. */
  hasUntold: boolean;
  /** The next such notice is due an hour after this: the last one's time, or later if deliveries are being gathered. */
  undeliveredToldAt: number | null;
  trialAt: number | null;
  /** When to recover what has failed since `recoverSince`. */
  recoverAt: number | null;
  recoverSince: number | null;
}

/** So that a busy receiver's row is written when its state changes, and not for each send. */
export const HEALTH_LAG_MS = 60_000;

const FAILURES_TO_TELL = 3;
const BETWEEN_UNDELIVERED_NOTICES_MS = 3_600_000;
/** Deliveries tend to fail together, and a notice written at the first failure would count only that one. */
const GATHER_UNDELIVERED_MS = 5_000;
export const AUTO_RECOVERIES = 3;

/** By default three minutes, an hour and three days. */
const failingMsToTell = ({ initialMs }: RetrySettings): number => 3 * initialMs;
const trialEveryMs = ({ initialMs }: RetrySettings): number => 60 * initialMs;
const trialsForMs = (retry: RetrySettings): number => 72 * trialEveryMs(retry);

export interface Circumstances {
  now: number;
  retry: RetrySettings;
  autoRecover: boolean;
}

/** Null when that probe would come too late in the spell, so that `next_recovery_at` names none that will not be made. */
function nextTrialAt(failingSince: number | null, now: number, retry: RetrySettings): number | null {
  const at = now + trialEveryMs(retry);
  return isTried(failingSince, at, retry) ? at : null;
}

const isTried = (failingSince: number | null, at: number, retry: RetrySettings): boolean =>
  failingSince !== null && at < failingSince + trialsForMs(retry);

const lagging = (stored: number | null, at: number): number =>
  stored === null || at >= stored + HEALTH_LAG_MS ? at : stored;

/** All that a test changes. */
export function withAnswerNoted(health: Health, { httpStatus, startedAt, durationMs }: TimedOutcome): Health {
  if (httpStatus === null) return health;
  return { ...health, lastAnswerAt: lagging(health.lastAnswerAt, startedAt + durationMs) };
}

/** The first delivery that is left undelivered sets the notice's time. Later ones do not put it off. */
function withUndelivered(health: Health, now: number): Health {
  if (health.hasUntold) return health;
  const earliest = now + GATHER_UNDELIVERED_MS - BETWEEN_UNDELIVERED_NOTICES_MS;
  return {
    ...health,
    hasUntold: true,
    undeliveredToldAt: Math.max(health.undeliveredToldAt ?? earliest, earliest),
  };
}

/** `isGivenUp` says that the attempt was its delivery's last. */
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
      failures: Math.min(health.failures + 1, FAILURES_TO_TELL),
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
  const isWorthTelling = failingSince !== null && failures >= FAILURES_TO_TELL && !isToldFailing;
  return isWorthTelling ? failingSince + failingMsToTell(retry) : Infinity;
}

function undeliveredNoticeAt({ hasUntold, undeliveredToldAt }: Health): number {
  if (!hasUntold) return Infinity;
  return undeliveredToldAt === null ? 0 : undeliveredToldAt + BETWEEN_UNDELIVERED_NOTICES_MS;
}

/** When a notice falls due with no further attempt. */
export function noticeAt(health: Health, retry: RetrySettings): number | null {
  const at = Math.min(failingNoticeAt(health, retry), undeliveredNoticeAt(health));
  return at === Infinity ? null : at;
}

/** The notices that are due, and the health once they are written. */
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

/** For a health whose `trialAt` has come: whether to redeliver one event, and the health with the next such time. */
export function trialDue(
  health: Health,
  { now, retry, autoRecover }: Circumstances,
): { isWanted: boolean; health: Health } {
  return {
    isWanted: autoRecover && isTried(health.failingSince, now, retry),
    health: { ...health, trialAt: nextTrialAt(health.failingSince, now, retry) },
  };
}

export interface RecoveryFacts extends Pick<Health, 'trialAt' | 'recoverAt'> {
  /** Whether an event has failed in this spell that has automatic recoveries left. */
  hasRecoverable: boolean;
}

/** A receiver's `next_recovery_at`. */
export function nextRecoveryAt(
  { trialAt, recoverAt, hasRecoverable }: RecoveryFacts,
  autoRecover: boolean,
): number | null {
  return autoRecover ? (recoverAt ?? (hasRecoverable ? trialAt : null)) : null;
}
