import { describe, expect, test } from '@jest/globals';
import type { Busy, Lane } from '../../src/scheduling/load.js';
import { admitRetry, type Candidate, nextOf, whoseTurn } from '../../src/scheduling/order.js';
import {
  busy,
  candidate,
  dead,
  excused,
  job,
  MINUTE,
  moment,
  NOW,
  slowed,
  TIMED_OUT_ONCE,
} from './scheduling-fixtures.js';

const retry = job('retry', 'event', { isRetry: true });

describe('within a receiver', () => {
  const jobs = [job('again', 'redelivery'), job('older'), job('newer')];
  const turns = (receiver: Candidate) => [0, 1, 2, 3].map((turn) => nextOf(receiver, turn, moment())?.job.id);

  test('events go oldest first, and a redelivery gets every fourth turn', () => {
    expect(turns(candidate('a1', jobs))).toEqual(['older', 'older', 'older', 'again']);
  });

  test('a test goes before them all, and alone during a pause', () => {
    expect(turns(candidate('a1', [...jobs, job('test', 'test')]))).toEqual(Array(4).fill('test'));
    expect(nextOf(candidate('a1', jobs, { isPaused: true }), 0, moment())?.at).toBe(Infinity);
    expect(nextOf(candidate('a1', [job('test', 'test')], { isPaused: true }), 0, moment())?.at).toBe(NOW);
  });

  test('one that answers nothing is tried with a retry, when its cooldown is over', () => {
    const facts = { throttle: dead({ cooldownUntil: NOW + MINUTE }), hasRetries: true };
    const next = nextOf(candidate('a1', [...jobs, retry], facts), 0, moment());
    expect(next).toEqual({ job: retry, at: NOW + MINUTE, lane: 'dead', limit: 1 });
  });

  test.each([
    ["the oldest of a streak's first events", dead({ events: 20 }), 'older', 'suspect'],
    ['the newest event, now and then in a long streak', dead({ newEventAt: NOW }), 'newer', 'suspect'],
    ['the oldest event, just after a streak', slowed({ isHanging: true }), 'older', 'event'],
    ['nothing, at a receiver that throttles', slowed(), 'retry', 'event'],
  ])('before an older retry goes %s', (_, throttle, id, lane) => {
    const next = nextOf(candidate('a1', [retry, ...jobs], { throttle, hasRetries: true }), 0, moment());
    expect(next).toMatchObject({ job: { id }, at: NOW, lane });
  });

  test('a receiver whose failure was excused is suspect only while our network is in doubt', () => {
    const lane = (isEgressDown: boolean) =>
      nextOf(candidate('a1', jobs, { throttle: excused(0), isEgressDown }), 0, moment())?.lane;
    expect([lane(true), lane(false)]).toEqual(['suspect', 'event']);
  });
});

describe('the caps of 32, 64 and 512', () => {
  test.each<[string, Busy[], Lane, boolean]>([
    ['a receiver under seven eighths of its cap', [busy('a1', 27)], 'event', true],
    ['a receiver at seven eighths', [busy('a1', 28)], 'event', false],
    ['an account at seven eighths', [busy('a2', 28), busy('a3', 28)], 'event', false],
    ['a quiet account, in the reserve', [busy('a1', 3), busy('b1', 284)], 'event', true],
    ['a quiet account, past its part of the reserve', [busy('a1', 1), busy('b1', 287)], 'event', false],
    ['an account with no send, up to the cap', [busy('b1', 511)], 'event', true],
    ['a busy account, in the reserve', [busy('a1', 4), busy('b1', 252)], 'event', false],
    ['a redelivery, near the cap', [busy('b1', 480)], 'redelivery', false],
    ['a test, when the total is full', [busy('b1', 512)], 'test', false],
    ['a dead receiver, beside 23 others', [busy('b1', 23, dead(), true)], 'dead', true],
    ['a dead receiver, beside 24', [busy('b1', 24, dead(), true)], 'dead', false],
    ['one that timed out once, beside 24 dead', [busy('b1', 24, dead(), true)], 'suspect', true],
    ['one that timed out once, beside 128 like it', [busy('b1', 128, TIMED_OUT_ONCE)], 'suspect', false],
    ['a test, beside 128 that time out', [busy('b1', 128, TIMED_OUT_ONCE)], 'test', true],
  ])('room for %s', (_, sends, lane, hasRoom) => {
    expect(moment(sends).load.hasRoomFor(candidate('a1', []), lane, Infinity)).toBe(hasRoom);
  });
});

describe('between receivers', () => {
  function winner(candidates: Candidate[], sends: Busy[] = [], turn = 0) {
    const now = moment(sends);
    const contenders = candidates.map((each) => ({ candidate: each, next: nextOf(each, 0, now) }));
    return whoseTurn(contenders, turn, now)?.candidate.receiverId;
  }
  const all = ['a1', 'a2', 'b1'].map((id) => candidate(id, [job(id)]));

  test('the account with the fewest sends goes first, then its receiver with the fewest, then the first listed', () => {
    expect(winner(all, [busy('a1', 1)])).toBe('b1');
    expect(winner(all, [busy('a1', 1), busy('b1', 1)])).toBe('a2');
    expect(winner(all)).toBe('a1');
  });

  test('events, receivers that time out and redeliveries take turns, behind any test', () => {
    const kinds = [
      candidate('dead1', [retry], { throttle: dead() }),
      candidate('suspect1', [job('2')], { throttle: TIMED_OUT_ONCE }),
      candidate('again1', [job('3', 'redelivery')]),
      candidate('event1', [job('4')]),
    ];
    const turns = (candidates: Candidate[]) => [0, 1, 2, 3].map((turn) => winner(candidates, [], turn));
    expect(turns(kinds)).toEqual(['event1', 'suspect1', 'event1', 'again1']);
    const tester = candidate('test1', [job('5', 'test')], {
      throttle: dead({ cooldownUntil: NOW + MINUTE }),
    });
    expect(turns([...kinds, tester])).toEqual(Array(4).fill('test1'));
  });
});

describe('a retry that wakes', () => {
  test("may use its receiver's reserve, up to the cap", () => {
    const now = moment([busy('a1', 31)], 'retry');
    expect([1, 2].map(() => admitRetry(candidate('a1', [retry]), now))).toEqual([true, false]);
  });

  test.each([
    ['is of a redelivery', candidate('a1', [{ ...retry, priority: 'redelivery' }])],
    ['finds a pause', candidate('a1', [retry], { isPaused: true })],
    ['finds a cooldown', candidate('a1', [retry], { throttle: dead({ cooldownUntil: NOW + MINUTE }) })],
  ])('joins the queue if it %s', (_, waking) => {
    expect(admitRetry(waking, moment([], 'retry'))).toBe(false);
  });
});
