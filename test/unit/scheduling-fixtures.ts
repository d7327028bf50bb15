/** What the tests of `src/scheduling` share: one instant, the default settings, and rows with nothing special in them. */
import type { Priority } from '../../src/domain/delivery.js';
import { failure, type Outcome, type TimedOutcome } from '../../src/domain/outcome.js';
import type { GateFacts } from '../../src/scheduling/gate.js';
import { type Busy, Load } from '../../src/scheduling/load.js';
import type { Candidate, Job, Moment } from '../../src/scheduling/order.js';
import type { Pace } from '../../src/scheduling/pace.js';
import { START as NOW } from '../simulation/clock.js';
import { RULES } from '../simulation/rows.js';

export { HOUR, MINUTE, SECOND } from '../simulation/clock.js';
export { NEW_HEALTH } from '../simulation/rows.js';
export { NOW, RULES };

export const TIMEOUT = failure('reply_timeout');

export function timed(outcome: Outcome, startedAt = NOW, durationMs = 5): TimedOutcome {
  return { ...outcome, startedAt, durationMs };
}

export function slowed(changes: Partial<Pace> = {}): Pace {
  return { size: 1, spacingMs: 0, borne: 0, slowedAt: 0, notBefore: 0, ...changes };
}

export const TIMED_OUT_ONCE = slowed({ timeouts: { count: 1, since: NOW - 15_000, restUntil: 0 } });

/** The pace of a receiver that has been timing out for an hour. */
export const dead = (restUntil = 0): Pace =>
  slowed({ timeouts: { count: 30, since: NOW - 3_600_000, restUntil } });

export function job(id: string, priority: Priority = 'event', changes: Partial<Job> = {}): Job {
  return { id, priority, isRetry: false, availableAt: NOW - 1_000, ...changes };
}

/** The receiver `a1` belongs to the account `a`. */
export const named = (receiverId: string) => ({ receiverId, accountId: receiverId.replace(/\d+$/, '') });

export function candidate(receiverId: string, jobs: Job[], facts: GateFacts = {}): Candidate {
  return { ...named(receiverId), facts, jobs };
}

export function busy(receiverId: string, sends: number, pace?: Pace): Busy {
  return { ...named(receiverId), sends, unbegun: 0, timeouts: pace?.timeouts };
}

export function moment(sends: Busy[] = [], asker: 'claim' | 'retry' = 'claim'): Moment {
  return { now: NOW, load: new Load(sends, NOW, RULES, asker), rules: RULES };
}
