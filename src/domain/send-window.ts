import type { AttemptResult } from './activities.js';

/** How gently to treat a receiver that has timed out or answered 429, until it has shown that it copes. */
export interface SendWindow {
  /** The most sends under way at once. */
  size: number;
  /** The least time between their starts. */
  spacingMs: number;
  /** How many sends it has borne since the window was narrowed. */
  borne: number;
  isTimingOut: boolean;
  /** Unix milliseconds. A send that began earlier says nothing about this window. */
  narrowedAt: number;
}

const LONGEST_HOLD_MS = 60_000;
const SHORTEST_SPACING_MS = 50;
/** For a receiver that asks for no more with `Retry-After`. Enough for one that bears a request a second. */
const LONGEST_SPACING_MS = 1_500;

/**
 * The window stays at one for this many sends, and its spacing shrinks slowly at first. So a receiver at its limit
 * refuses about one send in five, which six attempts outlast. Then the size doubles with each send.
 */
const CAUTIOUS_SENDS = 3;
const SPACING_KEPT = 0.95;
const SENDS_TO_TRUST = 14;

/** How long a 429's `Retry-After` keeps all of the receiver's deliveries waiting. */
export function retryAfterHoldMs({ httpStatus, retryAfterMs = 0 }: AttemptResult): number {
  return httpStatus === 429 ? Math.min(retryAfterMs, LONGEST_HOLD_MS) : 0;
}

/** The window after one more result: the same object if nothing changes, and null when none is needed. */
export function windowAfter(window: SendWindow | null, result: AttemptResult): SendWindow | null {
  if (window && result.startedAt < window.narrowedAt) return window;

  const narrowed = { size: 1, borne: 0, narrowedAt: result.startedAt + result.durationMs };
  if (result.error === 'timeout' || result.hint === 'dns_unavailable') {
    return { ...narrowed, spacingMs: 0, isTimingOut: true };
  }
  if (result.httpStatus === 429) {
    return {
      ...narrowed,
      spacingMs: spacingAfterRefusal(window, retryAfterHoldMs(result)),
      isTimingOut: false,
    };
  }
  return window && widened(window);
}

/** A refusal straight after a `Retry-After` has been waited out says that the receiver is closed, not how fast it is. */
function spacingAfterRefusal(window: SendWindow | null, holdMs: number): number {
  if (!window) return SHORTEST_SPACING_MS;
  const spacingMs = holdMs > 0 && window.borne === 0 ? window.spacingMs : 2 * window.spacingMs;
  return Math.min(
    Math.max(spacingMs, SHORTEST_SPACING_MS),
    Math.max(LONGEST_SPACING_MS, 1.5 * holdMs),
    LONGEST_HOLD_MS,
  );
}

function widened(window: SendWindow): SendWindow | null {
  const borne = window.borne + 1;
  if (borne >= SENDS_TO_TRUST) return null;
  return {
    ...window,
    borne,
    size: 2 ** Math.max(borne - CAUTIOUS_SENDS, 0),
    spacingMs: Math.floor(window.spacingMs * SPACING_KEPT ** borne),
    isTimingOut: false,
  };
}
