import { readFileSync } from 'node:fs';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { deflateSync, gzipSync } from 'node:zlib';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf, reportFor } from '../support/api.js';
import { type Receiver, startReceiver } from '../support/receiver.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
let collector: Receiver;

beforeAll(async () => {
  collector = await startReceiver({ respond: (_, response) => response.writeHead(200).end('{}') });
  await stack.start({
    OLESA_EGRESS_IPS: '198.51.100.7, 2001:db8::/48',
    OLESA_RETRY_INITIAL_MS: '100',
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.port}`,
    OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    OTEL_BSP_SCHEDULE_DELAY: '100',
  });
});
afterAll(() => Promise.all([stack.stop(), collector.close()]));

const report = (body: Buffer | string, headers = {}) =>
  stack.platform.call('POST', '/v1/platform/runs', body, headers);
const withExtra = (json: string) => JSON.stringify(reportFor('a')).replace(/}$/, `,"extra":${json}}`);

test.each([
  ['gzip', gzipSync],
  ['DEFLATE', deflateSync],
])('a body in %s is read as if plain, and its limit is on the unpacked bytes', async (encoding, pack) => {
  const headers = { 'Content-Encoding': encoding };
  await bodyOf(202, report(pack(JSON.stringify(reportFor('a', { output: 'я'.repeat(300_000) }))), headers));
  await bodyOf(413, report(pack(Buffer.alloc(17 * 1024 * 1024, ' ')), headers));
  await bodyOf(400, report(JSON.stringify(reportFor('a')), headers));
});

test('an unknown encoding is named', async () => {
  expect((await bodyOf(415, report('{}', { 'Content-Encoding': 'br' }))).detail).toContain('"br"');
});

test('JSON that is too deep or too many is refused, and just within the limits is taken', async () => {
  const nested = (depth: number) => withExtra('['.repeat(depth) + ']'.repeat(depth));
  await bodyOf(202, report(nested(199)));
  expect((await bodyOf(413, report(nested(200)))).detail).toContain('200 deep');
  expect((await bodyOf(413, report(withExtra(`[${'0,'.repeat(1_000_000)}0]`)))).detail).toContain(
    '1,000,000',
  );
});

test('a third large body gets 503 while two are in hand, and a small one passes', async () => {
  const headers = {
    Authorization: `Bearer ${stack.platformToken}`,
    'Content-Type': 'application/json',
    'Content-Length': 15e6,
  };
  const stalled = [1, 2, 3].map(() =>
    request(`${stack.service.url}/v1/platform/runs`, { method: 'POST', headers }),
  );
  for (const each of stalled) each.on('error', () => undefined).write(Buffer.alloc(1e6, ' '));
  const [refusal] = await Promise.race(stalled.map((each) => once(each, 'response')));
  expect([refusal.statusCode, refusal.headers['retry-after']]).toEqual([503, '2']);
  await bodyOf(202, report(withExtra('0')));

  for (const each of stalled) each.destroy();
  await bodyOf(202, report(JSON.stringify(reportFor('a', { output: 'x'.repeat(8e6) }))));
});

test('requests left in line on a dropped connection give their room back, and never take another account’s', async () => {
  const [mine, other] = await Promise.all([stack.customer(), stack.customer()]);
  const headers = `HTTP/1.1\r\nHost: a\r\nAuthorization: Bearer ${mine.account.key}\r\n`;
  const padded = '{}'.padEnd(60_000);
  const socket = connect(Number(new URL(stack.service.url).port), '127.0.0.1');
  socket.write(`GET /v1/events?after=now&wait=25 ${headers}\r\n`);
  const post = `POST /v1/webhooks ${headers}Content-Type: application/json\r\nContent-Length: 60000\r\n\r\n${padded}`;
  socket.write(post.repeat(60));
  await eventually(async () => bodyOf(503, mine.account.api.post('/v1/webhooks', padded)));
  await bodyOf(422, other.account.api.post('/v1/webhooks', padded));

  socket.destroy();
  await bodyOf(422, mine.account.api.post('/v1/webhooks', padded));
});

test.each([
  ['/v1/webhooks?status=hush', '/v1/webhooks', 401],
  ['/hush', 'unknown', 404],
  ['/%hush', 'unknown', 400],
])('%s has an id, and one log line that names its route alone', async (path, route, status) => {
  const id = (await stack.as().get(path)).headers.get('x-request-id');
  await eventually(() =>
    expect(stack.logs().filter(({ request_id }) => request_id === id)).toMatchObject([{ route, status }]),
  );
  expect(stack.service.output).not.toContain('hush');
  expect((await stack.operator.get('/metrics')).body).toContain(`route="${route}",status="${status}"`);
});

test('a right key passes amid wrong ones, and one that was wrong a moment ago works once registered', async () => {
  const { api } = await stack.account();
  const replies = await Promise.all(
    Array.from({ length: 60 }, (_, n) => (n % 20 ? stack.as(`wrong-${n}`) : api).get('/v1/me')),
  );
  expect(replies.map(({ status }) => status)).toEqual(replies.map((_, n) => (n % 20 ? 401 : 200)));
  const key_sha256 = createHash('sha256').update('wrong-1').digest('hex');
  await bodyOf(
    201,
    stack.platform.post('/v1/platform/accounts/a/api-keys', { scopes: ['agents'], key_sha256 }),
  );
  await bodyOf(200, stack.as('wrong-1').get('/v1/me'));
});

test('anyone may read the addresses that requests come from', async () => {
  expect(await bodyOf(200, stack.as().get('/v1/egress-ips'))).toEqual({
    data: ['198.51.100.7', '2001:db8::/48'],
  });
});

test("one trace runs from the platform's request through every attempt, and none reaches the receiver", async () => {
  const { account, hook } = await stack.customer((request, response) =>
    answering(hook.server.requests.length === 1 ? 500 : 204)(request, response),
  );
  const [traceId, parent] = ['4bf92f3577b34da6a3ce929d0e0e4737', '00f067aa0ba902b8'];
  await bodyOf(
    202,
    report(JSON.stringify(reportFor(account.id, { output: 'hush' })), {
      traceparent: `00-${traceId}-${parent}-01`,
    }),
  );
  const [accept, ...attempts] = await eventually(() => {
    const spans = collector.requests
      .flatMap(({ body }) => JSON.parse(body.toString()).resourceSpans[0].scopeSpans[0].spans)
      .filter((span) => span.traceId === traceId);
    expect(spans).toHaveLength(3);
    return spans.sort((a, b) => a.name.charCodeAt(0) - b.name.charCodeAt(0));
  });
  expect(accept).toMatchObject({ name: 'POST /v1/platform/runs', parentSpanId: parent });
  expect(attempts).toMatchObject(Array(2).fill({ name: 'attempt', parentSpanId: accept.spanId }));
  expect(hook.server.requests.map(({ headers }) => headers.traceparent)).toEqual([undefined, undefined]);
  expect(collector.requests.map(({ body }) => body.toString()).join()).not.toMatch(/hush|whsec_|\/hook"/);
});

test('a full disk is named by the probe and the metrics', async () => {
  await stack.sql(`
    CREATE FUNCTION no_space() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
    CREATE TRIGGER no_space BEFORE INSERT ON events EXECUTE FUNCTION no_space()`);
  await bodyOf(503, report(withExtra('0')));
  await stack.sql('DROP TRIGGER no_space ON events');
  await eventually(async () =>
    expect(await bodyOf(503, stack.as().get('/readyz'))).toMatchObject({
      postgres: 'down',
      postgres_fault: 'disk_full',
    }),
  );
  expect((await stack.operator.get('/metrics')).body).toContain('olesa_postgres_fault{reason="disk_full"} 1');
  await eventually(() => bodyOf(200, stack.as().get('/readyz')));
});

test('openapi.json is what the service serves; if not, run: npm run openapi', async () => {
  const committed = JSON.parse(readFileSync(new URL('../../openapi.json', import.meta.url), 'utf8'));
  expect(committed).toEqual((await stack.as().get('/openapi.json')).body);
});
