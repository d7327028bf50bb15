import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import Fastify, { type FastifyInstance } from 'fastify';
import { refuseConnection } from '../../src/api/http/client-errors.js';
import { drainOnClose } from '../../src/api/http/draining.js';
import { readJsonBodies } from '../../src/api/http/json-body.js';
import { MemoryBudget } from '../../src/api/http/memory-budget.js';
import { RequestLog } from '../../src/api/http/request-log.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { NO_TRACING } from '../../src/telemetry/tracing.js';
import { eventually } from '../support/wait.js';

const LARGE = 'x'.repeat(15_000_000);
const POST = 'POST /v1/echo HTTP/1.1\r\nHost: a\r\nContent-Type: application/json\r\n';

const metrics = new Metrics();
let fastify: FastifyInstance;
let lines: any[];

// Jest cannot load Nest's adapter on Node 20, so its parts are put on a Fastify of their own.
beforeEach(() => {
  const written: any[] = (lines = []);
  const log = createLogger('info', { write: (line) => written.push(JSON.parse(line)) });
  const requests = new RequestLog(log, metrics, NO_TRACING);
  fastify = Fastify({ clientErrorHandler: (error, socket) => refuseConnection(error, socket, requests) });
  fastify.addHook('onRequest', (request, reply, done) => {
    requests.watch(request, reply);
    done();
  });
  readJsonBodies(fastify, new MemoryBudget());
  drainOnClose(fastify);
  fastify.post('/v1/echo', { bodyLimit: 1024 }, () => 'done');
  fastify.get('/large', () => LARGE);
});
afterEach(() => fastify.close());

async function listen(timeoutMs?: number) {
  const timeouts = { headersTimeout: timeoutMs, requestTimeout: timeoutMs, connectionsCheckingInterval: 20 };
  if (timeoutMs) Object.assign(fastify.server, timeouts);
  await fastify.listen({ host: '127.0.0.1', port: 0 });
}

async function send(bytes: string) {
  const socket = connect((fastify.server.address() as AddressInfo).port, '127.0.0.1');
  socket.write(bytes);
  await once(fastify.server, 'connection');
  return socket;
}

test.each([
  ['an unfinished head', 408, 'request_timeout', POST],
  ['an unfinished body', 408, 'request_timeout', `${POST}Content-Length: 9\r\n\r\n{`],
  ['a head of 17 KB', 431, 'headers_too_large', `${POST}X: ${'x'.repeat(17_000)}\r\n\r\n`],
  ['a malformed head', 400, 'bad_request', 'hello\r\n\r\n'],
  ['a malformed chunk', 400, 'bad_request', `${POST}Transfer-Encoding: chunked\r\n\r\nzz\r\n`],
])('%s gets %i, and one log line that says so', async (_, status, code, bytes) => {
  await listen(status === 408 ? 500 : undefined);
  const [head, body] = (await text(await send(bytes))).split('\r\n\r\n') as [string, string];
  expect(head).toMatch(`HTTP/1.1 ${status} `);
  expect(JSON.parse(body)).toMatchObject({ status, code });
  const request_id = /X-Request-Id: (\S+)/.exec(head)![1];
  await eventually(() => expect(lines).toMatchObject([{ status, request_id }]), 5_000);
});

test('a request that was refused before its body ended gets no second reply', async () => {
  await listen(500);
  const replies = await text(await send(`${POST}Content-Length: 9000000\r\n\r\n{`));
  expect(replies.match(/HTTP\/1\.1 \d+/g)).toHaveLength(1);
  expect(lines).toHaveLength(1);
});

test('closing drops connections with no request, and lets a reply and an upload finish', async () => {
  await listen();
  const [silent, partial] = [await send(''), await send('GET /large HT')];
  const dropped = [silent, partial].map(
    (socket) => new Promise((resolve) => socket.on('error', resolve).on('close', resolve).resume()),
  );
  const responses: ServerResponse[] = [];
  fastify.server.on('request', (_, response) => responses.push(response));
  const reader = await send('GET /large HTTP/1.1\r\nHost: a\r\n\r\n');
  await eventually(() => expect(responses[0]?.writableEnded).toBe(true));
  const uploader = await send(`${POST}Content-Length: 2\r\n\r\n[`);
  await eventually(() => expect(responses).toHaveLength(2));
  expect(responses[0]!.writableFinished).toBe(false);

  const closed = fastify.close();
  await Promise.all(dropped);
  uploader.write(']');
  expect(await text(uploader)).toMatch(/^HTTP\/1.1 200 [^]*connection: close[^]*done$/i);
  expect((await text(reader)).split('\r\n\r\n')[1]!.length).toBe(LARGE.length);
  await closed;
});
