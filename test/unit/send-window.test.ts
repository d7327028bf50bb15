import { expect, test } from '@jest/globals';
import { failure, type Outcome, outcomeOfStatus } from '../../src/domain/outcome.js';
import { retryAfterHoldMs, type SendWindow, windowAfter } from '../../src/domain/send-window.js';

const at = (startedAt: number, outcome: Outcome) => ({
  ...outcome,
  startedAt,
  durationMs: 5,
  recorded: true,
});

test('only a timeout or a 429 narrows the window', () => {
  for (const outcome of [outcomeOfStatus(204), outcomeOfStatus(503), failure('connection_refused')]) {
    expect(windowAfter(null, at(0, outcome))).toBeNull();
  }
  expect(windowAfter(null, at(0, failure('connect_timeout')))).toMatchObject({ size: 1, isTimingOut: true });
  expect(windowAfter(null, at(0, outcomeOfStatus(429)))).toMatchObject({ size: 1, isTimingOut: false });
});

test('sends that began before the window narrowed do not change it', () => {
  const window = windowAfter(null, at(100, outcomeOfStatus(429)));
  for (const status of [204, 429]) expect(windowAfter(window, at(101, outcomeOfStatus(status)))).toBe(window);
});

test('a receiver that refused for long is trusted again within seconds of coping', () => {
  let [window, now]: [SendWindow | null, number] = [null, 0];
  for (let n = 0; n < 100; n++) window = windowAfter(window, at((now += 2_000), outcomeOfStatus(429)));
  const mendedAt = now;
  while (window) window = windowAfter(window, at((now += window.spacingMs + 5), outcomeOfStatus(204)));
  expect(now - mendedAt).toBeLessThan(11_000);
});

test.each([
  [1_000, undefined],
  [1_000, 1_000],
  [200, undefined],
  [10_000, 10_000],
])(
  'a server that bears a request in %i ms (Retry-After: %s) refuses a quarter at most',
  (bearsMs, retryAfterMs) => {
    let [window, now, borneAt, refused]: [SendWindow | null, number, number, number] = [
      null,
      0,
      -Infinity,
      0,
    ];
    for (let sent = 0; sent < 500; sent++) {
      const isBorne = now - borneAt >= bearsMs;
      if (isBorne) borneAt = now;
      else refused++;
      const result = at(now, isBorne ? outcomeOfStatus(204) : { ...outcomeOfStatus(429), retryAfterMs });
      window = windowAfter(window, result);
      now += Math.max(window?.spacingMs ?? 0, retryAfterHoldMs(result), 5);
    }
    expect(refused).toBeLessThanOrEqual(125);
    expect(now / (500 - refused)).toBeLessThan(2 * bearsMs);
  },
);
