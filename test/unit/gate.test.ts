import { describe, expect, test } from '@jest/globals';
import type { WaitingFor } from '../../src/domain/delivery.js';
import {
  type GateFacts,
  gateOf,
  type LastCheck,
  lastCheck,
  leaseAt,
  reasonToWait,
  type Standing,
  waitingFor,
} from '../../src/scheduling/gate.js';
import { dead, MINUTE, NOW, slowed } from './scheduling-fixtures.js';

const SOON = NOW + MINUTE;

/** To add a reason to wait, add a line to `waits` in `gateOf`, and a row here. */
const REASONS: [receiver: string, GateFacts, shown: WaitingFor, until: number, 'tests wait' | 'tests go'][] =
  [
    ['is disabled', { isDisabled: true }, 'turn', Infinity, 'tests wait'],
    ['is held', { isHeld: true }, 'hold', Infinity, 'tests wait'],
    ['is paused', { isPaused: true }, 'resume', Infinity, 'tests go'],
    ['is paused for a time', { isPaused: true, pausedUntil: SOON }, 'resume', SOON, 'tests go'],
    ['rests after timeouts', { pace: dead(SOON) }, 'turn', SOON, 'tests go'],
    ['gave a Retry-After', { pace: slowed({ notBefore: SOON }) }, 'rate_limit', SOON, 'tests wait'],
    [
      'throttled us',
      { pace: slowed({ spacingMs: MINUTE }), lastSendAt: NOW },
      'rate_limit',
      SOON,
      'tests wait',
    ],
    ['has max_per_minute', { maxPerMinute: 1, lastSendAt: NOW }, 'rate_limit', SOON, 'tests wait'],
  ];

describe.each(REASONS)('a receiver that %s', (_, facts, shown, until, tests) => {
  const gate = gateOf(facts, false);

  test(`shows "${shown}", gets no lease, and gives back one that it has`, () => {
    expect(reasonToWait(gate, NOW)).toBe(shown);
    expect(leaseAt(gate, 0, NOW)).toBeGreaterThan(NOW);
    expect(lastCheck(gate, 0, NOW)).toEqual({ next: 'queue' });
  });

  test(until === Infinity ? 'waits until someone changes that' : 'sends when the time has come', () => {
    expect(leaseAt(gate, 0, NOW) === Infinity).toBe(until === Infinity);
    if (until === Infinity) return;
    expect(lastCheck(gate, 0, until - 1).next).not.toBe('send');
    expect(lastCheck(gate, 0, until).next).toBe('send');
  });

  test(tests, () => {
    expect(lastCheck(gateOf(facts, true), 0, NOW).next).toBe(tests === 'tests go' ? 'send' : 'queue');
  });
});

test('an ordinary receiver waits for nothing', () => {
  const gate = gateOf({}, false);
  expect(reasonToWait(gate, NOW)).toBeUndefined();
  expect(leaseAt(gate, 10, NOW)).toBeLessThanOrEqual(NOW);
  expect(lastCheck(gate, 1_000, NOW)).toEqual({ next: 'send' });
});

test('of several reasons, a hold is shown before a pause, and a pause before a rate limit', () => {
  const facts = { isPaused: true, maxPerMinute: 1, lastSendAt: NOW };
  expect(reasonToWait(gateOf({ ...facts, isHeld: true }, false), NOW)).toBe('hold');
  expect(reasonToWait(gateOf(facts, false), NOW)).toBe('resume');
});

test.each<[string, GateFacts, events: number, tests: number]>([
  ['max_concurrent', { maxConcurrent: 3 }, 3, 3],
  ['a pace under max_concurrent', { maxConcurrent: 3, pace: slowed({ size: 2 }) }, 2, 2],
  ['timeouts, which do not limit a test', { maxConcurrent: 3, pace: dead() }, 1, 3],
])('sends at once, with %s', (_, facts, events, tests) => {
  const gate = gateOf(facts, false);
  expect([gate.limit, gateOf(facts, true).limit]).toEqual([events, tests]);
  expect([lastCheck(gate, events - 1, NOW).next, lastCheck(gate, events, NOW).next]).toEqual([
    'send',
    'queue',
  ]);
});

describe('sends that are a second apart', () => {
  const gate = gateOf({ maxPerMinute: 60, lastSendAt: NOW }, false);

  test('get their leases half a second early, behind those that have yet to begin', () => {
    expect([0, 1, 2].map((unbegun) => leaseAt(gate, unbegun, NOW) - NOW)).toEqual([500, 1_500, 2_500]);
  });

  test.each<[number, LastCheck]>([
    [499, { next: 'queue' }],
    [600, { next: 'sleep', ms: 400 }],
    [1_020, { next: 'send', slot: NOW + 1_000 }],
    [5_000, { next: 'send', slot: NOW + 4_975 }],
  ])('%i ms after the last, the last check says %j', (afterMs, expected) => {
    expect(lastCheck(gate, 0, NOW + afterMs)).toEqual(expected);
  });
});

test.each<[string, Partial<Standing>, WaitingFor | null]>([
  ['in the queue', {}, 'turn'],
  ['being sent', { state: 'sending', leaseUntil: SOON }, null],
  ['whose lease has lapsed', { state: 'sending', leaseUntil: NOW }, 'turn'],
  ['in its backoff', { state: 'backoff', availableAt: SOON, receiver: { isPaused: true } }, 'retry'],
  ['past its backoff, during a pause', { state: 'backoff', receiver: { isPaused: true } }, 'resume'],
  ['that is a test, during a pause', { isTest: true, receiver: { isPaused: true } }, 'turn'],
  ['behind others under a rate limit', { receiver: { maxPerMinute: 60 } }, 'rate_limit'],
  ['stalled by our own fault', { isStalled: true }, 'service'],
  ['stalled during a hold', { isStalled: true, receiver: { isHeld: true } }, 'hold'],
])('waiting_for of a delivery %s', (_, changes, expected) => {
  const standing = { now: NOW, availableAt: NOW, isTest: false, isStalled: false, receiver: {} };
  expect(waitingFor({ ...standing, state: 'available', ...changes })).toBe(expected);
});
