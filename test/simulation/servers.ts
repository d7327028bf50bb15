/** How customers' servers answer. */
import { failure, type Outcome, outcomeOfStatus } from '../../src/domain/outcome.js';
import { SECOND } from './clock.js';
import type { Dice } from './dice.js';
import { type Event, TIMEOUT_MS } from './rows.js';

export type Server = (now: number, event: Event) => Outcome & { durationMs: number };

export function answering(dice: Dice, status = 204, leastMs = 20, mostMs = 300): Server {
  return () => ({ ...outcomeOfStatus(status), durationMs: dice.between(leastMs, mostMs) });
}

export const hanging: Server = () => ({ ...failure('reply_timeout'), durationMs: TIMEOUT_MS });

export const refusing: Server = () => ({ ...failure('connection_refused'), durationMs: 10 });

export function either(isDown: (now: number, event: Event) => boolean, down: Server, up: Server): Server {
  return (now, event) => (isDown(now, event) ? down : up)(now, event);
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
