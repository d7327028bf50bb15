import { expect, test } from '@jest/globals';
import type { Backlog } from '../../src/domain/delivery.js';
import { backlogOf, type Group, hasOverdue, type Waiting } from '../../src/scheduling/backlog.js';
import type { GateFacts } from '../../src/scheduling/gate.js';
import { dead, MINUTE, named, NOW, SECOND } from './scheduling-fixtures.js';

const NONE_HELD = { resume: 0, rate_limit: 0, hold: 0 };
const EMPTY: Backlog = { due: 0, oldest_due_seconds: 0, sending: 0, waiting_retry: 0, held: NONE_HELD };
const LATE = { due: 5, oldest_due_seconds: 60 };

/** Five events that have waited for a minute. */
function waiting(changes: Partial<Group>, facts: GateFacts = {}): Waiting {
  const since = NOW - MINUTE;
  const group: Group = {
    state: 'available',
    priority: 'event',
    isOver: false,
    count: 5,
    since,
    waitingSince: since,
  };
  return { ...named('a1'), facts, groups: [{ ...group, ...changes }] };
}

test.each<[string, Waiting, Partial<Backlog>]>([
  ['in the queue', waiting({}), LATE],
  ['leased, with no worker', waiting({ state: 'leased' }), LATE],
  ['being sent', waiting({ state: 'sending' }), { sending: 5 }],
  ['whose leases have lapsed', waiting({ state: 'sending', isOver: true }), LATE],
  ['in their backoff', waiting({ state: 'backoff' }, { isPaused: true }), { waiting_retry: 5 }],
  ['past their backoff', waiting({ state: 'backoff', isOver: true }), LATE],
  ['that are paused', waiting({}, { isPaused: true }), { held: { ...NONE_HELD, resume: 5 } }],
  ['that are tests, during a pause', waiting({ priority: 'test' }, { isPaused: true }), LATE],
  ['that are held', waiting({}, { isHeld: true }), { held: { ...NONE_HELD, hold: 5 } }],
  ['under a rate limit', waiting({}, { maxPerMinute: 60 }), { held: { ...NONE_HELD, rate_limit: 5 } }],
  ['behind max_concurrent', waiting({}, { maxConcurrent: 1 }), { due: 5 }],
  ['of a dead receiver that rests', waiting({}, { pace: dead(NOW + MINUTE) }), { due: 5 }],
  ['of a dead receiver between rests', waiting({}, { pace: dead() }), { due: 5 }],
  ['that are cancelled', waiting({ state: 'cancelled' }), {}],
  ['of a disabled receiver', waiting({}, { isDisabled: true }), {}],
])('the backlog of deliveries %s', (_, receiver, expected) => {
  expect(backlogOf([receiver], NOW)).toEqual({ ...EMPTY, ...expected });
});

test('counts add up, and the oldest gives the age', () => {
  const backlog = backlogOf([waiting({}), waiting({ waitingSince: NOW - SECOND })], NOW);
  expect(backlog).toMatchObject({ due: 10, oldest_due_seconds: 60 });
});

test.each<[Partial<Group>, boolean]>([
  [{ state: 'sending' }, false],
  [{ state: 'sending', isOver: true }, true],
  [{ state: 'backoff', isOver: true, since: NOW - 10 * SECOND }, false],
  [{ state: 'backoff', isOver: true, since: NOW - 11 * SECOND }, true],
])('%j is overdue: %s', (changes, expected) => {
  expect(hasOverdue(waiting(changes), NOW)).toBe(expected);
});
