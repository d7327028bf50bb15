import { expect, test } from '@jest/globals';
import { gateChanged, throttleChanged } from '../../src/scheduling/ready-list.js';
import type { Busy } from '../../src/scheduling/load.js';
import type { Candidate } from '../../src/scheduling/order.js';
import { Scheduler, type View } from '../../src/scheduling/scheduler.js';
import { busy, candidate, dead, EVENT, job, MINUTE, named, NOW, RULES } from './scheduling-fixtures.js';

/** A scheduler that has been offered all of these rows. A granted job leaves them. */
function queueOf(...rows: Candidate[]) {
  const scheduler = new Scheduler(RULES);
  for (const row of rows)
    for (const { availableAt: from, priority } of row.jobs)
      scheduler.offer({ ...named(row.receiverId), from, priority });

  const read: string[] = [];
  function claim(limit: number, changes: Partial<View> = {}, reach = {}): string[] {
    const shortlist = scheduler.shortlist(limit, changes.now ?? NOW);
    if (!shortlist) return [];
    const candidates = shortlist.entries.map(({ receiverId, from }) => {
      const row = rows.find((each) => each.receiverId === receiverId)!;
      read.push(receiverId);
      return { ...row, jobs: row.jobs.filter((each) => each.availableAt >= from).slice(0, shortlist.depth) };
    });
    const view = { now: NOW, busy: [], starting: 0, candidates, ...changes };
    const ids = scheduler.decide(shortlist, view, limit, reach).map(({ id }) => id);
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
  expect([claim(2), scheduler.sleepMs(NOW), claim(2)]).toEqual([['a1.0', 'a1.1'], 0, ['a1.2']]);
  expect([scheduler.shortlist(2, NOW), scheduler.sleepMs(NOW)]).toEqual([undefined, Infinity]);
});

test('accounts take turns, however many receivers they have', () => {
  const { claim } = queueOf(withEvents('a1', 9), withEvents('a2', 9), withEvents('b1', 9));
  expect([1, 2, 3, 4].flatMap(() => claim(1))).toEqual(['a1.0', 'b1.0', 'a2.0', 'b1.1']);
});

test('a new event goes before the backlogs that are taking turns', () => {
  const row = candidate('new1', []);
  const { scheduler, claim } = queueOf(withEvents('a1', 9), withEvents('b1', 9), row);
  expect([claim(1), claim(1)]).toEqual([['a1.0'], ['b1.0']]);
  row.jobs.push(job('new'));
  scheduler.offer({ ...named('new1'), from: 0, priority: 'event' });
  expect(claim(1)).toEqual(['new']);
});

test('beside many sends, backlogs get workflows only as fast as workers begin them, and a new event does not wait', () => {
  const { scheduler, claim } = queueOf(withEvents('a1', 99), withEvents('b1', 1));
  const inDefaultMode = (sends: number, starting: number, now: number) =>
    claim(4, { busy: [busy('c1', sends)], starting, now }, { startsWorkflows: true }).length;
  expect([inDefaultMode(64, 2, NOW + 1_000), scheduler.sleepMs(NOW)]).toEqual([0, 50]);
  expect(inDefaultMode(64, 0, NOW + 1_000)).toBe(2);
  expect(inDefaultMode(10, 9, NOW + 1_000)).toBe(4);
  expect(inDefaultMode(64, 9, NOW)).toBe(4);
});

test('receivers in a cooldown are not read again until their times, soonest first', () => {
  const cooling = [3, 1, 2].map((minutes) =>
    withEvents(`a${minutes}`, 1, { throttle: dead({ cooldownUntil: NOW + minutes * MINUTE }) }),
  );
  const { scheduler, claim, read } = queueOf(...cooling);
  expect([claim(16), claim(16), read.length, scheduler.sleepMs(NOW)]).toEqual([[], [], 3, MINUTE]);
  expect(claim(16, { now: NOW + 2 * MINUTE })).toEqual(['a1.0', 'a2.0']);
  expect(scheduler.sleepMs(NOW + 2 * MINUTE)).toBe(MINUTE);
});

test('a changed throttle ends one cooldown among those that end together, and leaves no alarm behind', () => {
  const rows = ['a1', 'b1', 'c1'].map((id) =>
    withEvents(id, 1, { throttle: dead({ cooldownUntil: NOW + MINUTE }) }),
  );
  const { scheduler, claim } = queueOf(...rows);
  claim(16);
  for (const n of [1, 0, 2]) {
    expect(scheduler.sleepMs(NOW)).toBe(MINUTE);
    rows[n]!.facts = {};
    scheduler.offer(throttleChanged(rows[n]!));
    expect(claim(16)).toEqual([`${rows[n]!.receiverId}.0`]);
  }
  expect(scheduler.sleepMs(NOW)).toBe(Infinity);
});

test('a paused receiver is forgotten until its gate changes, which a new throttle does not do', () => {
  const row = withEvents('a1', 1, { isPaused: true });
  const { scheduler, claim } = queueOf(row);
  expect([claim(16), scheduler.sleepMs(NOW)]).toEqual([[], Infinity]);
  row.facts = {};
  scheduler.offer(throttleChanged(row));
  expect(claim(16)).toEqual([]);
  scheduler.offer(gateChanged(row));
  expect(claim(16)).toEqual(['a1.0']);
});

test('a receiver at its cap is not read, and goes on when a claim has seen a lease end', () => {
  const { scheduler, claim, read } = queueOf(withEvents('a1', 5));
  const sends = (count: number): { busy: Busy[] } => ({ busy: [busy('a1', count)] });
  expect([claim(16, sends(28)), scheduler.sleepMs(NOW)]).toEqual([[], Infinity]);
  expect([claim(16, sends(27)), read.length, scheduler.sleepMs(NOW)]).toEqual([[], 1, 0]);
  expect(claim(16, sends(27))).toEqual(['a1.0']);
});

test('a scan brings back deliveries that nobody offered', () => {
  const row = candidate('a1', []);
  const { scheduler, claim } = queueOf(row);
  row.jobs = [job('lost', 'event', { availableAt: NOW - MINUTE })];
  const group = { ...EVENT, isOver: false, count: 1, since: NOW - MINUTE, waitingSince: 0 } as const;
  scheduler.scan(
    [{ ...named('a1'), facts: {}, lastAnswerAt: null, groups: [{ ...group, state: 'available' }] }],
    NOW,
  );
  expect(claim(16)).toEqual(['lost']);
});

test.each([
  ['goes at once', 10, ['new']],
  ['waits, if 32 have hung before it', 32, []],
])('while dead receivers fill their lane, a new event at one of them %s', (_, events, granted) => {
  const row = candidate('a1', [job('retry', 'event', { isRetry: true })], {
    throttle: dead({ events }),
    hasRetries: true,
  });
  const { scheduler, claim } = queueOf(row);
  const crowded = { busy: [busy('b1', 24, dead(), true)] };
  expect(claim(16, crowded)).toEqual([]);
  row.jobs.push(job('new', 'event', { availableAt: NOW }));
  scheduler.offer({ ...named('a1'), from: NOW, priority: 'event' });
  expect(claim(16, crowded)).toEqual(granted);
});

test.each(['before', 'after'])(
  'a new event that came %s its receiver joined the full lane of dead ones goes when its gate opens, with no scan',
  (when) => {
    const newEventAt = NOW + MINUTE;
    const row = candidate('a1', [job('retry', 'event', { isRetry: true })], {
      throttle: dead({ events: 32, newEventAt }),
      hasRetries: true,
    });
    const { scheduler, claim } = queueOf(row);
    const crowded = { busy: [busy('b1', 24, dead(), true)] };
    if (when === 'after') claim(16, crowded);
    row.jobs.push(job('new', 'event', { availableAt: NOW }));
    scheduler.offer({ ...named('a1'), from: NOW, priority: 'event' });
    expect([claim(16, crowded), scheduler.sleepMs(NOW)]).toEqual([[], MINUTE]);
    expect(claim(16, { ...crowded, now: newEventAt })).toEqual(['new']);
    expect(scheduler.sleepMs(newEventAt)).toBe(Infinity);
  },
);
