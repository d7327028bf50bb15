import { describe, expect, test } from '@jest/globals';
import { gateChanged, paceChanged } from '../../src/scheduling/agenda.js';
import type { Busy } from '../../src/scheduling/load.js';
import type { Candidate } from '../../src/scheduling/order.js';
import { Scheduler, type View } from '../../src/scheduling/scheduler.js';
import { busy, candidate, dead, job, MINUTE, named, NOW, RULES, SECOND } from './scheduling-fixtures.js';

/** A scheduler that has been offered all of these rows. A granted job leaves them. */
function queueOf(...rows: Candidate[]) {
  const scheduler = new Scheduler(RULES);
  for (const row of rows)
    for (const { availableAt: from, priority } of row.jobs)
      scheduler.offer({ ...named(row.receiverId), from, priority });

  const read: string[] = [];
  function claim(limit: number, changes: Partial<View> = {}): string[] {
    const shortlist = scheduler.shortlist(limit, changes.now ?? NOW);
    if (!shortlist) return [];
    const candidates = shortlist.entries.map(({ receiverId, from }) => {
      const row = rows.find((each) => each.receiverId === receiverId)!;
      read.push(receiverId);
      return { ...row, jobs: row.jobs.filter((each) => each.availableAt >= from).slice(0, shortlist.depth) };
    });
    const view = { now: NOW, busy: [], isOutage: false, candidates, ...changes };
    const ids = scheduler.decide(shortlist, view, limit).map(({ id }) => id);
    for (const row of rows) row.jobs = row.jobs.filter(({ id }) => !ids.includes(id));
    return ids;
  }
  return { scheduler, claim, read };
}

const withEvents = (receiverId: string, count: number, facts = {}) =>
  candidate(
    receiverId,
    Array.from({ length: count }, (_, n) =>
      job(`${receiverId}.${n}`, 'event', { availableAt: NOW - count + n }),
    ),
    facts,
  );

test('a backlog is claimed in order, and then there is nothing to read', () => {
  const { scheduler, claim } = queueOf(withEvents('a1', 3));
  expect([claim(2), scheduler.restMs(NOW), claim(2)]).toEqual([['a1.0', 'a1.1'], 0, ['a1.2']]);
  expect([scheduler.shortlist(2, NOW), scheduler.restMs(NOW)]).toEqual([undefined, Infinity]);
});

test('accounts take turns, however many receivers they have', () => {
  const { claim } = queueOf(withEvents('a1', 9), withEvents('a2', 9), withEvents('b1', 9));
  expect([1, 2, 3, 4].flatMap(() => claim(1))).toEqual(['a1.0', 'b1.0', 'a2.0', 'b1.1']);
});

test('resting receivers are not read again until their times, soonest first', () => {
  const rests = [3, 1, 2].map((minutes) =>
    withEvents(`a${minutes}`, 1, { pace: dead(NOW + minutes * MINUTE) }),
  );
  const { scheduler, claim, read } = queueOf(...rests);
  expect([claim(16), claim(16), read.length, scheduler.restMs(NOW)]).toEqual([[], [], 3, MINUTE]);
  expect(claim(16, { now: NOW + 2 * MINUTE })).toEqual(['a1.0', 'a2.0']);
  expect(scheduler.restMs(NOW + 2 * MINUTE)).toBe(MINUTE);
});

test('a changed pace ends one rest among those that end together, and leaves no alarm behind', () => {
  const rows = ['a1', 'b1', 'c1'].map((id) => withEvents(id, 1, { pace: dead(NOW + MINUTE) }));
  const { scheduler, claim } = queueOf(...rows);
  claim(16);
  for (const n of [1, 0, 2]) {
    expect(scheduler.restMs(NOW)).toBe(MINUTE);
    rows[n]!.facts = {};
    scheduler.offer(paceChanged(rows[n]!));
    expect(claim(16)).toEqual([`${rows[n]!.receiverId}.0`]);
  }
  expect(scheduler.restMs(NOW)).toBe(Infinity);
});

test('a paused receiver is forgotten until its gate changes, which a new pace does not do', () => {
  const row = withEvents('a1', 1, { isPaused: true });
  const { scheduler, claim } = queueOf(row);
  expect([claim(16), scheduler.restMs(NOW)]).toEqual([[], Infinity]);
  row.facts = {};
  scheduler.offer(paceChanged(row));
  expect(claim(16)).toEqual([]);
  scheduler.offer(gateChanged(row));
  expect(claim(16)).toEqual(['a1.0']);
});

test('a receiver at its cap is not read, and goes on when a claim has seen a lease end', () => {
  const { scheduler, claim, read } = queueOf(withEvents('a1', 5));
  const sends = (count: number): { busy: Busy[] } => ({ busy: [busy('a1', count)] });
  expect([claim(16, sends(28)), scheduler.restMs(NOW)]).toEqual([[], Infinity]);
  expect([claim(16, sends(27)), read.length, scheduler.restMs(NOW)]).toEqual([[], 1, 0]);
  expect(claim(16, sends(27))).toEqual(['a1.0']);
});

test('a survey brings back deliveries that nobody offered', () => {
  const row = candidate('a1', []);
  const { scheduler, claim } = queueOf(row);
  row.jobs = [job('lost', 'event', { availableAt: NOW - MINUTE })];
  const group = { priority: 'event', isOver: false, count: 1, since: NOW - MINUTE, waitingSince: 0 } as const;
  scheduler.survey([{ ...named('a1'), facts: {}, groups: [{ ...group, state: 'available' }] }], NOW);
  expect(claim(16)).toEqual(['lost']);
});

describe('during an outage of our own', () => {
  const outage = (seconds: number) => ({ isOutage: true, now: NOW + seconds * SECOND });

  test('one delivery is tried every ten seconds, for each account in turn', () => {
    const { scheduler, claim } = queueOf(withEvents('a1', 500), withEvents('b1', 500));
    expect([claim(16, outage(0)), scheduler.restMs(NOW)]).toEqual([[], 10 * SECOND]);
    expect([9, 10, 11, 20].map((second) => claim(16, outage(second)))).toEqual([[], ['a1.0'], [], ['b1.0']]);
  });

  test('a receiver that cannot send does not use up the try', () => {
    const paused = withEvents('a1', 1);
    const rows = [paused, withEvents('b1', 1)];
    const { claim } = queueOf(...rows);
    claim(1, outage(0));
    paused.facts = { isPaused: true };
    expect([claim(1, outage(10)), claim(1, outage(10))]).toEqual([[], ['b1.0']]);
  });

  test('all go again as soon as it is over', () => {
    const { scheduler, claim } = queueOf(withEvents('a1', 500));
    claim(16, outage(0));
    expect([claim(16).length, scheduler.restMs(NOW)]).toEqual([16, 0]);
  });
});
