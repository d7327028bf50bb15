import { expect, test } from '@jest/globals';
import { eventIdOf, eventOf } from '../../src/domain/event.js';
import { reportSchema } from '../../src/domain/report.js';

const base = {
  account_id: 'acme',
  run_id: '0B9E7C1E-5D0A-0C57-0A53-3F1F4D2B8A10',
  kind: 'k',
  status: 'failed',
};
const parse = (fields: object) => reportSchema.safeParse({ ...base, ...fields });

test.each([
  ['0.0100', '0.0100'],
  ['1E-8', '0.00000001'],
  ['0E-8', '0.00000000'],
  ['1.50e+1', '15.0'],
  ['1.5E3', '1500'],
  ['0.012e2', '1.2'],
  ['0e3', '0'],
  ['-2.5e-1', '-0.25'],
  [' 12 ', '12'],
  ['9'.repeat(64), '9'.repeat(64)],
  [null, '0'],
])('cost %j is %j', (cost, expected) => {
  expect(parse({ cost }).data?.cost).toBe(expected);
});

test.each([
  ['2026-09-22 12:00:00.123456+03:00', '2026-09-22T09:00:00+00:00'],
  ['2026-09-22t09:00:00.999z', '2026-09-22T09:00:00+00:00'],
  ['2026-09-22T09:00:00+0000', '2026-09-22T09:00:00+00:00'],
  ['2026-09-22T12:00+03:00', '2026-09-22T09:00:00+00:00'],
  ['2016-12-31T23:59:60Z', '2016-12-31T23:59:59+00:00'],
])('finished_at %s is delivered as %s', (finished_at, expected) => {
  const { body } = eventOf(parse({ finished_at }).data!, new Date());
  expect(JSON.parse(body.toString()).created_at).toBe(expected);
});

test.each<[string, unknown, RegExp]>([
  ['cost', 0.1, /as a string/],
  ['cost', '0,01', /with a point/],
  ['cost', '', /decimal/],
  ['cost', 'NaN', /decimal/],
  ['cost', '1e64', /64 digits/],
  ['cost', '1e999999999', /64 digits/],
  ['finished_at', '2026-09-22 12:00:00.123456', /offset/],
  ['finished_at', '2026-02-30T12:00:00Z', /RFC 3339/],
  ['finished_at', 1_790_000_000, /RFC 3339/],
  ['finished_at', new Date(Date.now() + 3_600_000).toISOString(), /five minutes ahead/],
  ['finished_at', '9999-12-31T23:59:59-05:00', /0001 to 9999/],
  ['finished_at', '0001-01-01T00:00:00+00:01', /0001 to 9999/],
  ['status', 'cancelled', /succeeded, failed, no_signal/],
  ['run_id', '42', /UUID/],
  ['kind', '', /1 to 128/],
  ['kind', 'x'.repeat(129), /1 to 128/],
  ['kind', 'a\nb', /printable/],
  ['account_id', '-a', /letter or digit/],
  ['account_id', 'a\n', /letter or digit/],
  ['account_id', 7, /string/],
  ['output', { text: 'x' }, /string, or null/],
])('%s %j is refused', (field, value, message) => {
  expect(parse({ [field]: value }).error?.issues).toMatchObject([
    { path: [field], message: expect.stringMatching(message) },
  ]);
});

test.each([
  ['finishedAt', 'finished_at'],
  ['FINISHED-AT', 'finished_at'],
  ['finished at', 'finished_at'],
  ['costs', 'cost'],
  ['Cost', 'cost'],
  ['cost\u200b', 'cost'],
  ['Outputs', 'output'],
  ['runID', 'run_id'],
  ['account.ids', 'account_id'],
  ['Status', 'status'],
])('%j is refused where %s is absent', (name, field) => {
  expect(parse({ [field]: undefined, [name]: '1' }).error?.issues).toMatchObject([
    { path: [name], message: `Name this field "${field}".` },
  ]);
});

test.each([
  { cost: '1', costs: [] },
  { output: null, Output: 1 },
  { kinds: [] },
  { cost_usd: 1, finished: true },
])('the extra fields in %j are dropped', (fields) => {
  expect(Object.keys(parse(fields).data!)).toEqual(Object.keys(parse({}).data!));
});

test('a kind is measured in code points', () => {
  expect(parse({ kind: '😀'.repeat(128) }).success).toBe(true);
});

test("an event's id depends on the account and the run alone, and never changes", () => {
  const { id, runId } = eventOf(parse({}).data!, new Date());
  expect(id).toBe('4cad69fd-9fcf-5fdb-9761-a9457c1ef6ad');
  expect(eventIdOf('Acme', runId)).not.toBe(id);
});
