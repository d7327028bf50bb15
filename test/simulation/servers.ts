/** How customers' servers answer. */
import { failure, type FailureHint, type Outcome, outcomeOfStatus } from '../../src/domain/outcome.js';
import { SECOND } from './clock.js';
import type { Dice } from './dice.js';
import { type Event, TIMEOUT_MS } from './rows.js';

export interface Server {
  (now: number, event: Event): Outcome & { durationMs: number };
  /** Whether a test connection would fail. Most servers take every connection, whatever they do with it. */
  isUnreachable?: (now: number) => boolean;
}

export function answering(dice: Dice, status = 204, leastMs = 20, mostMs = 300): Server {
  return () => ({ ...outcomeOfStatus(status), durationMs: dice.between(leastMs, mostMs) });
}

export const hanging: Server = () => ({ ...failure('reply_timeout'), durationMs: TIMEOUT_MS });

const unreachable = (hint: FailureHint, durationMs: number): Server =>
  Object.assign(() => ({ ...failure(hint), durationMs }), { isUnreachable: () => true });

export const refusing = unreachable('connection_refused', 10);
export const droppingPackets = unreachable('connect_timeout', TIMEOUT_MS);

export function either(isDown: (now: number, event: Event) => boolean, down: Server, up: Server): Server {
  return (now, event) => (isDown(now, event) ? down : up)(now, event);
}

/** Like `either`, but the whole host is down, so test connections fail too. */
export function withOutages(isDown: (now: number) => boolean, down: Server, up: Server): Server {
  const isUnreachable = (now: number): boolean => isDown(now) && down.isUnreachable?.(now) === true;
  return Object.assign(either(isDown, down, up), { isUnreachable });
}

/** Answers the first request and each `n`th after it as `odd` does. */
export function oneIn(n: number, odd: Server, usual: Server): Server {
  let requests = 0;
  return either(() => requests++ % n === 0, odd, usual);
}

/** nginx's `limit_req` at one request a second, with no burst and its default status. */
export function nginx(dice: Dice): Server {
  let borneAt = -Infinity;
  const isTooSoon = (now: number): boolean => {
    if (now - borneAt < SECOND) return true;
    borneAt = now;
    return false;
  };
  return either(isTooSoon, answering(dice, 503, 5, 40), answering(dice));
}

/** Takes `most` requests in each window, and answers the others with 429 and the time that is left of it. */
export function fixedWindow(dice: Dice, most: number, windowMs: number): Server {
  const [refuse, accept] = [answering(dice, 429, 5, 40), answering(dice)];
  let [endsAt, taken] = [0, 0];
  return (now, event) => {
    if (now >= endsAt) [endsAt, taken] = [now + windowMs, 0];
    if (++taken <= most) return accept(now, event);
    return { ...refuse(now, event), retryAfterMs: Math.ceil((endsAt - now) / SECOND) * SECOND };
  };
}
