/** How does an attempt's outcome change its receiver's throttle? Every time in this folder is in Unix milliseconds. */
import type { TimedOutcome } from '../domain/outcome.js';
import { longestBackoffMs, type RetrySettings } from '../domain/retry-policy.js';

/** Slows the sends to a receiver in trouble. A healthy receiver has no throttle. */
export interface Throttle {
  /** The concurrency limit, as in TCP. Below one, sends go one at a time and are spaced. */
  window: number;
  /** The answers since the window was last cut. */
  answers: number;
  /** Whether a timeout made the last cut, rather than a 429 or 503. */
  isHanging: boolean;
  /** The end of a `Retry-After`. */
  notBefore: number;
  streak?: TimeoutStreak;
  /** Set when the last failure was blamed on our own network. It has an effect only while that is in doubt. */
  excused?: Cooldown;
}

export interface Cooldown {
  since: number;
  cooldownUntil: number;
}

/** Timeouts in a row. Any answer ends the streak. */
export interface TimeoutStreak extends Cooldown {
  timeouts: number;
  /** How many of the timeouts were first attempts. */
  events: number;
  /** When the streak is twice as old as at the last of those, and so is worth another new event. */
  newEventAt: number;
}

export const FULL_WINDOW = 32;
export const TIMEOUTS_TO_COOL_DOWN = 3;

/**
 * Trouble cuts the window by a part, and the nth answer after it adds n times `GROWTH`. So a rare failure is made up for
 * within five answers, and a receiver at its limit refuses about one send in five, which six attempts outlast.
 */
const KEPT_AFTER_CUT = 0.7;
const GROWTH = 0.03;

/** The spacing at a window of one half. */
const SPACING_UNIT_MS = 50;
/** Enough for a server that takes one request a second. A longer `Retry-After` allows a longer spacing. */
const LONGEST_SPACING_MS = 1_500;
const LONGEST_RETRY_AFTER_MS = 60_000;

const EXCUSED_COOLDOWN_MS = { least: 10_000, most: 120_000 };

const UNTHROTTLED: Throttle = { window: FULL_WINDOW, answers: 0, isHanging: false, notBefore: 0 };

export const spacingOf = ({ window }: Throttle): number =>
  Math.round(SPACING_UNIT_MS * Math.max(1 / window - 1, 0));

const windowAt = (spacingMs: number): number => SPACING_UNIT_MS / (SPACING_UNIT_MS + spacingMs);

/** A name whose DNS servers are dead holds a send for long, as a server that hangs does. */
export const isTimeout = ({ error, hint }: TimedOutcome): boolean =>
  error === 'timeout' || hint === 'dns_unavailable';

/** For an outcome that counts for or against the receiver. Null when the receiver needs no throttle. */
export function throttleAfter(
  before: Throttle | null,
  { outcome, isRetry }: { outcome: TimedOutcome; isRetry: boolean },
  retry: RetrySettings,
): Throttle | null {
  const { streak, excused, ...throttle } = before ?? UNTHROTTLED;
  const endedAt = outcome.startedAt + outcome.durationMs;

  if (isTimeout(outcome)) {
    const longer = streakAfter(streak, outcome, isRetry, retry);
    return { ...cut(throttle, 1), isHanging: true, streak: longer };
  }
  if (outcome.httpStatus === 429 || outcome.httpStatus === 503) {
    const waitMs = Math.min(outcome.retryAfterMs ?? 0, LONGEST_RETRY_AFTER_MS);
    const notBefore = Math.max(throttle.notBefore, waitMs && endedAt + waitMs);
    return { ...cutByRefusal(throttle, waitMs), isHanging: false, notBefore };
  }
  const answers = throttle.answers + 1;
  const window = Math.min(throttle.window * (1 + GROWTH * answers), FULL_WINDOW);
  return window === FULL_WINDOW && throttle.notBefore <= endedAt ? null : { ...throttle, window, answers };
}

/** For a failure that was blamed on our own network. The receiver is tried less often the longer that lasts. */
export function throttleAfterExcuse(before: Throttle | null, now: number): Throttle {
  const since = before?.excused?.since ?? now;
  const { least, most } = EXCUSED_COOLDOWN_MS;
  const cooldownUntil = now + Math.min(Math.max((now - since) / 2, least), most);
  return { ...(before ?? UNTHROTTLED), excused: { since, cooldownUntil } };
}

/** For a receiver whose customer says that it is back. It is tried at once, and still with care. */
export function withoutCooldown({ streak, excused, ...throttle }: Throttle): Throttle {
  return streak ? { ...throttle, streak: { ...streak, cooldownUntil: 0, newEventAt: 0 } } : throttle;
}

function cut(throttle: Throttle, smallest: number): Throttle {
  const { window } = throttle;
  return { ...throttle, answers: 0, window: Math.max(window * KEPT_AFTER_CUT, Math.min(window, smallest)) };
}

function cutByRefusal(throttle: Throttle, waitMs: number): Throttle {
  if (waitMs === 0) return cut(throttle, windowAt(LONGEST_SPACING_MS));
  // A second `Retry-After` in a row says that the server is closed, not how fast it is.
  if (throttle.answers === 0 && throttle.window < 1) return throttle;
  const spacingMs = Math.min(Math.max(1.5 * waitMs, LONGEST_SPACING_MS), LONGEST_RETRY_AFTER_MS);
  return cut({ ...throttle, window: Math.min(throttle.window, 1) }, windowAt(spacingMs));
}

/** The cooldown is a tenth of the streak's age, so what a dead receiver costs does not depend on its events. */
function streakAfter(
  before: TimeoutStreak | undefined,
  { startedAt, durationMs }: TimedOutcome,
  isRetry: boolean,
  retry: RetrySettings,
): TimeoutStreak {
  const { since, timeouts, events, newEventAt } = before ?? {
    since: startedAt,
    timeouts: 0,
    events: 0,
    newEventAt: 0,
  };
  const endedAt = startedAt + durationMs;
  const ageMs = endedAt - since;
  const coolsDown = timeouts + 1 >= TIMEOUTS_TO_COOL_DOWN;
  return {
    since,
    timeouts: timeouts + 1,
    cooldownUntil: coolsDown ? endedAt + Math.min(ageMs / 10, longestBackoffMs(retry)) : 0,
    ...(isRetry ? { events, newEventAt } : { events: events + 1, newEventAt: endedAt + ageMs }),
  };
}
