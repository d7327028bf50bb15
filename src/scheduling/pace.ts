/** What does an attempt's outcome do to its receiver's pace? Every time in this folder is in Unix milliseconds. */
import type { TimedOutcome } from '../domain/outcome.js';
import { longestBackoffMs, type RetrySettings } from '../domain/retry-policy.js';

/** How gently to treat a receiver that has timed out or throttled us, until it has shown that it copes. */
export interface Pace {
  /** The most sends under way at once. */
  size: number;
  /** The least time between their starts. */
  spacingMs: number;
  /** How many sends it has borne since it was slowed. */
  borne: number;
  /** A send that began earlier says nothing about this pace. */
  slowedAt: number;
  /** The end of a `Retry-After`. */
  notBefore: number;
  /** Set while its last attempts have all timed out. */
  timeouts?: Timeouts;
}

export interface Timeouts {
  count: number;
  since: number;
  /** When it is tried again. */
  restUntil: number;
}

export const TIMEOUTS_TO_REST = 3;
const THROTTLING_STATUSES = [429, 503];

const LONGEST_RETRY_AFTER_MS = 60_000;
const SHORTEST_SPACING_MS = 50;
/** For a receiver that asks for no more with `Retry-After`. Enough for one that bears a request a second. */
const LONGEST_SPACING_MS = 1_500;

/**
 * The size stays at one for this many sends, and the spacing shrinks slowly at first. So a receiver at its limit
 * refuses about one send in five, which six attempts outlast. Then the size doubles with each send.
 */
const CAUTIOUS_SENDS = 3;
const SPACING_KEPT = 0.95;
const SENDS_TO_TRUST = 14;

/** A name whose servers are dead holds a send for long, as a server that hangs does. */
export const isTimeout = ({ error, hint }: TimedOutcome): boolean =>
  error === 'timeout' || hint === 'dns_unavailable';

/** The same object if nothing changes, and null when the receiver can have the service's own pace. */
export function paceAfter(pace: Pace | null, outcome: TimedOutcome, retry: RetrySettings): Pace | null {
  const endedAt = outcome.startedAt + outcome.durationMs;
  const isStale = pace !== null && outcome.startedAt < pace.slowedAt;
  const slowed = { size: 1, spacingMs: 0, borne: 0, slowedAt: endedAt, notBefore: pace?.notBefore ?? 0 };

  if (isTimeout(outcome)) {
    if (isStale && !pace.timeouts) return pace;
    return { ...(isStale ? pace : slowed), timeouts: oneMore(pace?.timeouts, outcome, retry) };
  }
  if (THROTTLING_STATUSES.includes(outcome.httpStatus ?? 0)) {
    const waitMs = Math.min(outcome.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
    const notBefore = Math.max(slowed.notBefore, endedAt + waitMs);
    if (isStale) return waitMs > 0 ? { ...pace, notBefore } : pace;
    return { ...slowed, notBefore, spacingMs: spacingAfterRefusal(pace, waitMs) };
  }
  return isStale ? pace : pace && quickened(pace);
}

/** For a receiver whose customer says that it is back. It is tried at once, and still with care. */
export function withoutRest(pace: Pace): Pace {
  return pace.timeouts ? { ...pace, timeouts: { ...pace.timeouts, restUntil: 0 } } : pace;
}

/** It rests for a tenth of the time that it has been timing out, so what it costs does not depend on its events. */
function oneMore(before: Timeouts | undefined, outcome: TimedOutcome, retry: RetrySettings): Timeouts {
  const [count, since] = [(before?.count ?? 0) + 1, before?.since ?? outcome.startedAt];
  const endedAt = outcome.startedAt + outcome.durationMs;
  const restMs = Math.min((endedAt - since) / 10, longestBackoffMs(retry));
  return { count, since, restUntil: count < TIMEOUTS_TO_REST ? 0 : endedAt + restMs };
}

/** A refusal straight after a `Retry-After` has been waited out says that the receiver is closed, not how fast it is. */
function spacingAfterRefusal(pace: Pace | null, waitMs: number): number {
  if (!pace) return SHORTEST_SPACING_MS;
  const spacingMs = waitMs > 0 && pace.borne === 0 ? pace.spacingMs : 2 * pace.spacingMs;
  return Math.min(
    Math.max(spacingMs, SHORTEST_SPACING_MS),
    Math.max(LONGEST_SPACING_MS, 1.5 * waitMs),
    LONGEST_RETRY_AFTER_MS,
  );
}

function quickened({ timeouts, ...pace }: Pace): Pace | null {
  const borne = pace.borne + 1;
  if (borne >= SENDS_TO_TRUST) return null;
  return {
    ...pace,
    borne,
    size: 2 ** Math.max(borne - CAUTIOUS_SENDS, 0),
    spacingMs: Math.floor(pace.spacingMs * SPACING_KEPT ** borne),
  };
}
