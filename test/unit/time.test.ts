import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { readTime } from '../../packages/receiver/src/time.js';
import { runs } from '../support/fuzz.js';

test.each([
  '2026-09-22T09:00:00Z',
  '2026-09-22t09:00:00z',
  '2026-09-22T09:00:00+0000',
  '2026-09-22 12:00:00+03',
  '2026-09-22T12:00+03:00',
  '2026-09-22T09:00Z',
  '2026-09-22 12:00:00.000123 +0300',
  '2026-09-22 09:00:00 UTC',
  '2026-09-22T14:45:00,0+05:45',
  ' 2026-09-22T04:00:00−05:00\n',
])('%j is nine in the morning, UTC', (text) => {
  expect(readTime(text)).toEqual(new Date('2026-09-22T09:00:00Z'));
});

test.each([
  '2026-09-22T09:00:00',
  '2026-09-22T09:00',
  '2026-09-22T09:00.5Z',
  '2026-09-22T09Z',
  '2026-09-22 09:00:00 MSK',
  '2026-02-30T09:00:00Z',
  '2026-09-22T24:00:00Z',
  '2026-09-22T09:00:00+25:00',
  '2026-09-22T09:00:00+3',
  '22.09.2026 09:00:00Z',
  '',
])('%j is no time', (text) => {
  expect(readTime(text)).toBeUndefined();
});

test('any moment is read back under any offset, however that is written', () => {
  const moments = fc.date({ min: new Date(0), max: new Date('9000-01-01'), noInvalidDate: true });
  const offsets = fc.integer({ min: -1_439, max: 1_439 });
  const property = fc.property(moments, offsets, fc.constantFrom('', ':'), (moment, offset, colon) => {
    const digits = [Math.floor(Math.abs(offset) / 60), Math.abs(offset) % 60].map((n) =>
      String(n).padStart(2, '0'),
    );
    const onTheClock = new Date(moment.getTime() + offset * 60_000).toISOString().slice(0, -1);
    expect(readTime(`${onTheClock}${offset < 0 ? '-' : '+'}${digits.join(colon)}`)).toEqual(moment);
  });
  fc.assert(property, runs(500));
});
