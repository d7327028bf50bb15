import { describe, expect, test } from '@jest/globals';
import { failure, type Outcome, outcomeOfStatus } from '../../src/domain/outcome.js';
import {
  spacingOf,
  type Throttle,
  throttleAfter,
  throttleAfterExcuse,
  withoutCooldown,
} from '../../src/scheduling/throttle.js';
import { dead, HOUR, MINUTE, NOW, RULES, SECOND, timed, TIMEOUT } from './scheduling-fixtures.js';

const [OK, TOO_MANY] = [outcomeOfStatus(204), outcomeOfStatus(429)];

const after = (throttle: Throttle | null, outcome: Outcome, startedAt = NOW, isRetry = false) =>
  throttleAfter(throttle, { outcome: timed(outcome, startedAt, 0), isRetry }, RULES.retry);

const afterAll = (outcomes: Outcome[]) =>
  outcomes.reduce<Throttle | null>((throttle, outcome) => after(throttle, outcome), null);

test.each<[string, Outcome, number | undefined]>([
  ['204', OK, undefined],
  ['500', outcomeOfStatus(500), undefined],
  ['a refused connection', failure('connection_refused'), undefined],
  ['a timeout', TIMEOUT, 22.4],
  ['dead name servers', failure('dns_unavailable'), 22.4],
  ['429', TOO_MANY, 22.4],
  ['503', outcomeOfStatus(503), 22.4],
  ['a Retry-After', { ...TOO_MANY, retryAfterMs: SECOND }, 0.7],
])('the window after %s', (_, outcome, window) => {
  expect(after(null, outcome)?.window).toBe(window);
});

test.each([TOO_MANY, TIMEOUT])('five answers make up for one failure', (outcome) => {
  expect(afterAll([outcome, ...Array(4).fill(OK)])).not.toBeNull();
  expect(afterAll([outcome, ...Array(5).fill(OK)])).toBeNull();
});

test('many timeouts leave one send at a time, and many refusals also space the sends', () => {
  expect(afterAll(Array(28).fill(TIMEOUT))?.window).toBe(1);
  expect(spacingOf(afterAll(Array(28).fill(TOO_MANY))!)).toBe(1_500);
});

test('Retry-After holds the receiver for a minute at most, and neither a shorter one nor answers cut it', () => {
  let throttle = after(null, { ...TOO_MANY, retryAfterMs: HOUR });
  throttle = after(throttle, { ...TOO_MANY, retryAfterMs: SECOND });
  for (let n = 0; n < 30; n++) throttle = after(throttle, OK);
  expect(throttle?.notBefore).toBe(NOW + MINUTE);
  expect(after(throttle, OK, NOW + MINUTE)).toBeNull();
});

describe('a receiver that keeps timing out', () => {
  const streakOf = (ms: number, timeouts: number, isRetry = false) =>
    after(dead({ timeouts, since: NOW - ms, events: 1, newEventAt: 7 }), TIMEOUT, NOW, isRetry)!.streak!;

  test('cools down from its third timeout on, for a tenth of the time so far and 16 minutes at most', () => {
    expect(streakOf(HOUR, 1).cooldownUntil).toBe(0);
    expect(streakOf(HOUR, 2).cooldownUntil).toBe(NOW + 6 * MINUTE);
    expect(streakOf(100 * HOUR, 500).cooldownUntil).toBe(NOW + 16 * MINUTE);
  });

  test('is worth a new event when the streak has doubled in age, however many retries time out', () => {
    expect(streakOf(HOUR, 50)).toMatchObject({ events: 2, newEventAt: NOW + HOUR });
    expect(streakOf(HOUR, 50, true)).toMatchObject({ events: 1, newEventAt: 7 });
  });

  test('ends its streak with any answer', () => {
    for (const outcome of [OK, TOO_MANY, outcomeOfStatus(500)])
      expect(after(dead({ cooldownUntil: NOW + HOUR }), outcome)?.streak).toBeUndefined();
  });

  test("is tried at once on its customer's word, but still one request at a time", () => {
    expect(withoutCooldown(dead({ cooldownUntil: NOW + HOUR }))).toEqual(dead({ newEventAt: 0 }));
  });
});

test('excused failures cool a receiver down for 10 s to 2 minutes, until an attempt has an outcome', () => {
  const first = throttleAfterExcuse(null, NOW);
  const cooldownAfter = (ms: number) =>
    throttleAfterExcuse(first, NOW + ms).excused!.cooldownUntil - NOW - ms;
  expect([0, MINUTE, HOUR].map(cooldownAfter)).toEqual([10 * SECOND, 30 * SECOND, 2 * MINUTE]);
  expect(after(first, OK)).toBeNull();
  expect(after(first, TIMEOUT)?.excused).toBeUndefined();
});

test('a receiver that refused for long is trusted again within seconds of coping', () => {
  let [throttle, now] = [afterAll(Array(100).fill(TOO_MANY)), NOW];
  while (throttle) throttle = after(throttle, OK, (now += spacingOf(throttle) + 5));
  expect(now - NOW).toBeLessThan(12 * SECOND);
});

test.each([
  [1_000, undefined],
  [1_000, 1_000],
  [200, undefined],
  [10_000, 10_000],
])(
  'a server that takes a request in %i ms (Retry-After: %s) refuses a quarter at most',
  (gapMs, retryAfterMs) => {
    let [throttle, now, takenAt, refused]: [Throttle | null, number, number, number] = [null, NOW, 0, 0];
    for (let sent = 0; sent < 500; sent++) {
      const isTaken = now - takenAt >= gapMs;
      if (isTaken) takenAt = now;
      else refused++;
      throttle = after(throttle, isTaken ? OK : { ...TOO_MANY, retryAfterMs }, now);
      now = Math.max(now + Math.max(throttle ? spacingOf(throttle) : 0, 5), throttle?.notBefore ?? 0);
    }
    expect(refused).toBeLessThanOrEqual(125);
    expect((now - NOW) / (500 - refused)).toBeLessThan(2 * gapMs);
  },
);
