import { describe, expect, test } from '@jest/globals';
import { failure, type Outcome, outcomeOfStatus } from '../../src/domain/outcome.js';
import { type Pace, paceAfter, withoutRest } from '../../src/scheduling/pace.js';
import { dead, HOUR, MINUTE, NOW, RULES, SECOND, slowed, timed, TIMEOUT } from './scheduling-fixtures.js';

const [OK, TOO_MANY] = [outcomeOfStatus(204), outcomeOfStatus(429)];

const after = (pace: Pace | null, outcome: Outcome, startedAt = NOW, durationMs = 5) =>
  paceAfter(pace, timed(outcome, startedAt, durationMs), RULES.retry);

test.each<[string, Outcome, 'as before' | 'one at a time' | 'spaced']>([
  ['204', OK, 'as before'],
  ['500', outcomeOfStatus(500), 'as before'],
  ['a refused connection', failure('connection_refused'), 'as before'],
  ['a timeout', TIMEOUT, 'one at a time'],
  ['dead name servers', failure('dns_unavailable'), 'one at a time'],
  ['429', TOO_MANY, 'spaced'],
  ['503', outcomeOfStatus(503), 'spaced'],
])('the pace after %s', (_, outcome, expected) => {
  const pace = after(null, outcome);
  if (expected === 'as before') expect(pace).toBeNull();
  else expect(pace).toMatchObject({ size: 1, spacingMs: expected === 'spaced' ? 50 : 0 });
});

test('sends that began before a receiver was slowed do not change its pace', () => {
  const pace = after(null, TOO_MANY);
  for (const outcome of [OK, TOO_MANY, TIMEOUT]) expect(after(pace, outcome, NOW + 1)).toBe(pace);
});

test('Retry-After holds the receiver for a minute at most, and a shorter one does not cut it', () => {
  const pace = after(null, { ...TOO_MANY, retryAfterMs: HOUR }, NOW, 0);
  expect(pace?.notBefore).toBe(NOW + MINUTE);
  expect(after(pace, { ...TOO_MANY, retryAfterMs: SECOND }, NOW - 1)?.notBefore).toBe(NOW + MINUTE);
});

describe('a receiver that keeps timing out', () => {
  const timingOutFor = (ms: number, count: number) =>
    after(slowed({ timeouts: { count, since: NOW - ms, restUntil: 0 } }), TIMEOUT, NOW, 0)!.timeouts!;

  test('rests from its third timeout on, for a tenth of the time so far and 16 minutes at most', () => {
    expect(timingOutFor(HOUR, 1).restUntil).toBe(0);
    expect(timingOutFor(HOUR, 2).restUntil).toBe(NOW + 6 * MINUTE);
    expect(timingOutFor(100 * HOUR, 500).restUntil).toBe(NOW + 16 * MINUTE);
  });

  test('has the timeouts of sends that hung together counted', () => {
    const first = after(null, TIMEOUT, NOW, 15 * SECOND);
    expect(after(first, TIMEOUT, NOW + 1, 15 * SECOND)?.timeouts).toMatchObject({ count: 2, since: NOW });
  });

  test('stops resting at any answer', () => {
    for (const outcome of [OK, TOO_MANY, outcomeOfStatus(500)])
      expect(after(dead(NOW + HOUR), outcome)?.timeouts).toBeUndefined();
  });

  test("is tried at once on its customer's word, but still one request at a time", () => {
    expect(withoutRest(dead(NOW + HOUR))).toEqual(dead(0));
  });
});

test('a receiver that refused for long is trusted again within seconds of coping', () => {
  let [pace, now]: [Pace | null, number] = [null, NOW];
  for (let n = 0; n < 100; n++) pace = after(pace, TOO_MANY, (now += 2 * SECOND));
  const mendedAt = now;
  while (pace) pace = after(pace, OK, (now += pace.spacingMs + 5));
  expect(now - mendedAt).toBeLessThan(11 * SECOND);
});

test.each([
  [1_000, undefined],
  [1_000, 1_000],
  [200, undefined],
  [10_000, 10_000],
])(
  'a server that bears a request in %i ms (Retry-After: %s) refuses a quarter at most',
  (bearsMs, retryAfterMs) => {
    let [pace, now, borneAt, refused]: [Pace | null, number, number, number] = [null, NOW, 0, 0];
    for (let sent = 0; sent < 500; sent++) {
      const isBorne = now - borneAt >= bearsMs;
      if (isBorne) borneAt = now;
      else refused++;
      pace = after(pace, isBorne ? OK : { ...TOO_MANY, retryAfterMs }, now);
      now = Math.max(now + Math.max(pace?.spacingMs ?? 0, 5), pace?.notBefore ?? 0);
    }
    expect(refused).toBeLessThanOrEqual(125);
    expect((now - NOW) / (500 - refused)).toBeLessThan(2 * bearsMs);
  },
);
