import { describe, expect, test } from '@jest/globals';
import type { WaitingFor } from '../../src/domain/delivery.js';
import {
  type GateFacts,
  gateOf,
  leaseAt,
  maySend,
  reasonToWait,
  type JobFacts,
  waitingFor,
} from '../../src/scheduling/gate.js';
import { dead, EVENT, excused, MINUTE, NOW, slowed } from './scheduling-fixtures.js';

const SOON = NOW + MINUTE;
const [TEST, RETRY] = [
  { ...EVENT, priority: 'test' },
  { ...EVENT, isRetry: true },
] as const;

const alone = (now: number) => ({ otherSends: 0, now });

/** To add a reason to wait, add a line to `waits` in `gateOf`, and a row here. */
const REASONS: [receiver: string, GateFacts, shown: WaitingFor, until: number, 'tests wait' | 'tests go'][] =
  [
    ['is disabled', { isDisabled: true }, 'turn', Infinity, 'tests wait'],
    ['is held', { isHeld: true }, 'hold', Infinity, 'tests wait'],
    ['is paused', { isPaused: true }, 'resume', Infinity, 'tests go'],
    ['is paused for a time', { isPaused: true, pausedUntil: SOON }, 'resume', SOON, 'tests go'],
    ['cools down after timeouts', { throttle: dead({ cooldownUntil: SOON }) }, 'turn', SOON, 'tests go'],
    [
      'has retries to try it with',
      { throttle: dead({ newEventAt: SOON }), hasRetries: true },
      'turn',
      SOON,
      'tests go',
    ],
    [
      'failed while our network is in doubt',
      { throttle: excused(SOON), isEgressDown: true },
      'service',
      SOON,
      'tests go',
    ],
    ['gave a Retry-After', { throttle: slowed({ notBefore: SOON }) }, 'rate_limit', SOON, 'tests wait'],
  ];

describe.each(REASONS)('a receiver that %s', (_, facts, shown, until, tests) => {
  const gate = gateOf(facts, EVENT);

  test(`shows "${shown}", gets no lease, and gives back one that it has`, () => {
    expect(reasonToWait(gate, NOW)).toBe(shown);
    expect(leaseAt(gate, 0, NOW)).toBe(until);
    expect(maySend(gate, alone(NOW))).toBe(false);
  });

  if (until < Infinity)
    test('sends when the time has come', () => {
      expect([until - 1, until].map((now) => maySend(gate, alone(now)))).toEqual([false, true]);
    });

  test(tests, () => {
    expect(maySend(gateOf(facts, TEST), alone(NOW))).toBe(tests === 'tests go');
  });
});

test.each<[string, GateFacts]>([
  ['an ordinary receiver', {}],
  ['a receiver that has not failed, while our network is in doubt,', { isEgressDown: true }],
  ['a receiver whose failure was excused, once the doubt is over,', { throttle: excused(SOON) }],
])('%s waits for nothing', (_, facts) => {
  const gate = gateOf(facts, EVENT);
  expect(reasonToWait(gate, NOW)).toBeUndefined();
  expect(leaseAt(gate, 10, NOW)).toBeLessThanOrEqual(NOW);
  expect(maySend(gate, { otherSends: 1_000, now: NOW })).toBe(true);
});

test("a cooldown holds back retries, but not a streak's first 32 events", () => {
  const opensAt = (events: number, job: typeof EVENT | typeof RETRY) =>
    leaseAt(gateOf({ throttle: dead({ events, cooldownUntil: SOON }) }, job), 0, NOW);
  expect([opensAt(31, EVENT), opensAt(32, EVENT), opensAt(1, RETRY)]).toEqual([0, SOON, SOON]);
});

test('of several reasons, a hold is shown before a pause, and a pause before a rate limit', () => {
  const facts = { isPaused: true, maxPerMinute: 1, lastSendAt: NOW };
  expect(reasonToWait(gateOf({ ...facts, isHeld: true }, EVENT), NOW)).toBe('hold');
  expect(reasonToWait(gateOf(facts, EVENT), NOW)).toBe('resume');
});

test.each<[string, GateFacts, events: number, tests: number]>([
  ['max_concurrent', { maxConcurrent: 3 }, 3, 3],
  ['a throttle under max_concurrent', { maxConcurrent: 3, throttle: slowed({ window: 2.9 }) }, 2, 2],
  ['timeouts, which do not limit a test', { maxConcurrent: 3, throttle: dead() }, 1, 3],
  ['ten events that hung', { throttle: dead({ events: 10 }) }, 8, Infinity],
  ['thirty events that hung', { throttle: dead({ events: 30 }) }, 2, Infinity],
  ['an excused failure', { throttle: excused(0), isEgressDown: true }, 1, Infinity],
])('sends at once, with %s', (_, facts, events, tests) => {
  const gate = gateOf(facts, EVENT);
  expect([gate.limit, gateOf(facts, TEST).limit]).toEqual([events, tests]);
  expect([events - 1, events].map((otherSends) => maySend(gate, { otherSends, now: NOW }))).toEqual([
    true,
    false,
  ]);
});

describe.each<[string, GateFacts]>([
  ['max_per_minute', { maxPerMinute: 60 }],
  ['a throttle', { throttle: slowed({ window: 1 / 21 }) }],
])('sends that %s keeps a second apart', (_, facts) => {
  const gate = gateOf({ ...facts, lastSendAt: NOW }, TEST);

  test('get their leases half a second early, behind those that have yet to begin', () => {
    expect([0, 1, 2].map((unbegun) => leaseAt(gate, unbegun, NOW) - NOW)).toEqual([500, 500, 1_500]);
  });

  test('need a slot that is not long past', () => {
    expect([undefined, NOW - 251, NOW - 250].map((slot) => maySend(gate, alone(NOW), slot))).toEqual([
      false,
      false,
      true,
    ]);
  });
});

test.each<[string, Partial<JobFacts>, WaitingFor | null]>([
  ['in the queue', {}, 'turn'],
  ['being sent', { state: 'sending', leaseUntil: SOON }, null],
  ['whose lease has lapsed', { state: 'sending', leaseUntil: NOW }, 'turn'],
  ['in its backoff', { state: 'backoff', availableAt: SOON }, 'retry'],
  [
    'in its backoff, during a pause',
    { state: 'backoff', availableAt: SOON, receiver: { isPaused: true } },
    'resume',
  ],
  [
    'in its backoff, during a hold',
    { state: 'backoff', availableAt: SOON, receiver: { isHeld: true } },
    'hold',
  ],
  [
    'in a backoff that outlasts a pause',
    { state: 'backoff', availableAt: SOON, receiver: { isPaused: true, pausedUntil: NOW + 1 } },
    'retry',
  ],
  ['past its backoff, during a pause', { state: 'backoff', receiver: { isPaused: true } }, 'resume'],
  ['that is a test, during a pause', { priority: 'test', receiver: { isPaused: true } }, 'turn'],
  ['behind others under a rate limit', { receiver: { maxPerMinute: 60 } }, 'rate_limit'],
  ['stalled by our own fault', { isStalled: true }, 'service'],
  ['stalled during a hold', { isStalled: true, receiver: { isHeld: true } }, 'hold'],
])('waiting_for of a delivery %s', (_, changes, expected) => {
  const job = { now: NOW, availableAt: NOW, ...EVENT, isStalled: false, receiver: {} };
  expect(waitingFor({ ...job, state: 'available', ...changes })).toBe(expected);
});

describe('an ordered receiver', () => {
  const ordered = { isOrdered: true, firstSeq: 1 };
  const behind = { ...EVENT, seq: 2 };

  test('sends its first job alone, and a test at once', () => {
    const gates = [EVENT, behind, { ...behind, priority: 'test' as const }].map((job) =>
      gateOf(ordered, job),
    );
    expect(gates.map((gate) => leaseAt(gate, 0, NOW))).toEqual([0, Infinity, 0]);
    expect(gates.map((gate) => maySend(gate, { otherSends: 1, now: NOW }))).toEqual([false, false, true]);
  });

  test('names a hold or a pause before the turn, and the turn before a rate limit', () => {
    const reasons = [{ isHeld: true }, { isPaused: true }, { maxPerMinute: 1 }].map((facts) =>
      reasonToWait(gateOf({ ...ordered, ...facts }, behind), NOW),
    );
    expect(reasons).toEqual(['hold', 'resume', 'turn']);
  });

  test('does not keep its first job waiting for the retries behind it', () => {
    const throttle = dead({ events: 32, cooldownUntil: SOON, newEventAt: SOON + MINUTE });
    const at = (facts: GateFacts) => leaseAt(gateOf({ ...facts, throttle, hasRetries: true }, EVENT), 0, NOW);
    expect([at({}), at(ordered)]).toEqual([SOON + MINUTE, SOON]);
  });
});
