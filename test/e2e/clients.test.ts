/** What ordinary HTTP clients and JSON libraries send. */
import { once } from 'node:events';
import { request } from 'node:http';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { Account, Hook } from '../support/account.js';
import { bodyOf, reportFor } from '../support/api.js';
import { type RawReply, sendRaw } from '../support/raw-request.js';
import { Stack } from '../support/stack.js';

const stack = new Stack();
let account: Account;
let hook: Hook;

beforeAll(async () => {
  await stack.start();
  ({ account, hook } = await stack.customer());
});
afterAll(() => stack.stop());

const JSON_TYPE = { 'Content-Type': 'application/json' };
const CHUNKED = { 'Transfer-Encoding': 'chunked' };

const send = (method: string, path: string, headers: object, body?: string): Promise<RawReply> =>
  sendRaw(stack.service.url, method, path, { Authorization: `Bearer ${account.key}`, ...headers }, body);

test.each([
  { 'Content-Type': 'application/x-www-form-urlencoded' },
  { 'Content-Type': 'application/x-www-form-urlencoded', ...CHUNKED },
  { 'Content-Type': 'text/plain; charset=ISO-8859-1' },
  { 'Content-Type': 'multipart/form-data; boundary=a' },
  { 'Content-Type': '' },
  { 'Content-Type': 'false' },
  { ...JSON_TYPE, 'Content-Encoding': 'gzip' },
  { ...JSON_TYPE, ...CHUNKED },
  CHUNKED,
])('an empty body with %j is as none', async (headers) => {
  expect((await send('POST', `${hook.path}/pause`, headers, '')).body.paused_at).toEqual(expect.any(String));
  expect((await send('POST', `${hook.path}/resume`, headers, '')).body.paused_at).toBeNull();
  expect((await send('GET', '/v1/me', headers, '')).status).toBe(200);
  expect((await send('POST', '/v1/webhooks', headers, '')).body.errors).toMatchObject([{ field: 'body' }]);
});

test.each([
  { 'Content-Type': 'application/x-www-form-urlencoded' },
  { 'Content-Type': 'false' },
  CHUNKED,
  {},
])('a body that is not empty is refused with %j, and not taken for none', async (headers) => {
  expect((await send('POST', `${hook.path}/recover`, headers, 'dry_run=true')).status).toBe(415);
  expect((await send('DELETE', hook.path, headers, 'dry_run=true')).status).toBe(415);
});

test.each(['application/json;charset=UTF-8', 'Application/JSON'])('%s is JSON', async (type) => {
  expect(
    (await send('POST', `${hook.path}/recover`, { 'Content-Type': type }, '{"dry_run":true}')).status,
  ).toBe(200);
});

test.each(['null', '[]', '{}'])('a body of %s is as none where all fields are optional', async (body) => {
  await bodyOf(200, account.api.post(`${hook.path}/pause`, body));
  await bodyOf(200, account.api.post(`${hook.path}/resume`, body));
  await bodyOf(202, account.api.post(`${hook.path}/recover`, body));
  await bodyOf(201, stack.platform.post(`/v1/platform/accounts/${account.id}/portal-sessions`, body));
  expect((await send('GET', '/v1/me', JSON_TYPE, body)).status).toBe(200);
  await bodyOf(422, account.api.post('/v1/webhooks', body));
});

test.each(['[{}]', '""', '0', 'false'])('a body of %s is not', async (body) => {
  await bodyOf(422, account.api.post(`${hook.path}/pause`, body));
  await bodyOf(422, account.api.call('DELETE', hook.path, body));
});

test('a time may lack its seconds, but must be one that a reply can hold', async () => {
  const pause = (until: string) => account.api.post(`${hook.path}/pause`, { until });
  expect((await pause('2127-01-09T06:00+03:00')).body.paused_until).toBe('2127-01-09T03:00:00+00:00');
  expect((await pause('9999-12-31T23:59:59.999Z')).body.paused_until).toBe('9999-12-31T23:59:59+00:00');
  expect((await bodyOf(422, pause('9999-12-31T23:59:59-05:00'))).detail).toMatch(/^until: .*9999/);
  await bodyOf(200, account.api.post(`${hook.path}/resume`));

  const since = (time: string) => account.api.get(`${hook.path}/deliveries?since=${time}`);
  await bodyOf(200, since('2026-01-09T06:00+03:00'));
  await bodyOf(200, since('0001-01-01T00:00:00Z'));
  await bodyOf(422, since('0001-01-01T00:00:00+03:00'));
});

test.each<[object, number]>([
  [{ cost: '1E-8' }, 202],
  [{ cost: '0,01' }, 422],
  [{ finished_at: new Date().toISOString().replace(/T(.*)Z/, ' $1456+03:00') }, 202],
  [{ finished_at: new Date().toISOString().replace(/\.\d+Z/, '+0000') }, 202],
  [{ finished_at: new Date().toISOString().replace(/:[\d.]+Z/, 'Z') }, 202],
  [{ finished_at: new Date().toISOString().replace(/T(.*)Z/, ' $1456') }, 422],
])('a report with %j gets %i', async (fields, status) => {
  const { errors = [] } = await bodyOf(
    status,
    stack.platform.post('/v1/platform/runs', reportFor('a', fields)),
  );
  expect(errors.map(({ field }: any) => field)).toEqual(status === 422 ? Object.keys(fields) : []);
});

test('every JSON reply names its charset, stored bytes too', async () => {
  const { event_id, run_id } = await account.report({ output: 'Отчёт' });
  const paths = [
    '/v1/events?wait=25',
    `/v1/events/${event_id}`,
    `/v1/runs/${run_id}`,
    '/readyz',
    '/openapi.json',
  ];
  for (const path of paths) {
    const { headers } = await account.api.get(path);
    expect([path, headers.get('content-type')]).toEqual([path, 'application/json; charset=utf-8']);
  }
});

const batchOf = (bytes: number): Buffer =>
  Buffer.from(JSON.stringify({ runs: [reportFor('a', { padding: 'x'.repeat(bytes) })] }));

const platformHeaders = (): Record<string, string> => ({
  Authorization: `Bearer ${stack.platformToken}`,
  ...JSON_TYPE,
});

test.each([
  ['chunked', {}, (bytes: Buffer) => bytes],
  ['gzip', { 'Content-Encoding': 'gzip' }, gzipSync],
])(
  'eight %s batches of 300 kB are in hand at once, and leave room for a large one',
  async (_, headers, pack) => {
    const path = '/v1/platform/runs/batch';
    const unfinished = Array.from({ length: 8 }, () => {
      const sent = request(stack.service.url + path, {
        method: 'POST',
        headers: { ...platformHeaders(), ...headers },
      });
      const body = pack(batchOf(300_000));
      const written = new Promise((resolve) => sent.write(body.subarray(0, -1), resolve));
      return { sent, written, rest: body.subarray(-1), replied: once(sent, 'response') };
    });
    await Promise.all(unfinished.map(({ written }) => written));
    await bodyOf(200, stack.platform.post(path, batchOf(8e6)));

    for (const { sent, rest } of unfinished) sent.end(rest);
    const replies = await Promise.all(unfinished.map(({ replied }) => replied));
    expect(replies.map(([reply]) => reply.resume().statusCode)).toEqual(Array(8).fill(200));
  },
);

test('chunked bodies that together exceed the budget do not wait for each other', async () => {
  const headers = { ...platformHeaders(), ...CHUNKED };
  const replies = await Promise.all(
    Array.from({ length: 8 }, () =>
      sendRaw(stack.service.url, 'POST', '/v1/platform/runs/batch', headers, batchOf(3e6)),
    ),
  );
  expect(replies.map(({ status }) => status)).toEqual(Array(8).fill(200));
});
