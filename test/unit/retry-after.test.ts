import { expect, test } from '@jest/globals';
import { retryAfterMs } from '../../src/egress/retry-after.js';

const NOW = Date.parse('2026-09-02T09:00:00Z');

test.each([
  ['120', 120_000],
  [' 5 ', 5000],
  ['0', 0],
  ['1.5', 1500],
  ['0.25', 250],
  ['2.0071', 2007],
  ['9'.repeat(400), 86_400_000],
  ['Wed, 02 Sep 2026 09:01:30 GMT', 90_000],
  ['Wednesday, 02-Sep-26 09:01:30 GMT', 90_000],
  ['Wed Sep  2 09:01:30 2026', 90_000],
  ['Tue, 01 Sep 2026 09:00:00 GMT', 0],
])('reads %j', (header, pause) => {
  expect(retryAfterMs(429, header, NOW)).toBe(pause);
  expect(retryAfterMs(503, header, NOW)).toBe(pause);
});

test.each([
  undefined,
  '',
  '-5',
  '1.',
  '1.5.2',
  '-0.5',
  '1e3',
  '0x10',
  '5, 5',
  'soon',
  'in 2030',
  'Wed, 99 Sep 2026 09:01:30 GMT',
])('ignores %j', (header) => {
  expect(retryAfterMs(429, header, NOW)).toBeUndefined();
});

test.each([200, 301, 413, 500])('ignores the header on a %i', (status) => {
  expect(retryAfterMs(status, '120', NOW)).toBeUndefined();
});
