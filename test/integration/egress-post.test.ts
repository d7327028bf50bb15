import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { beforeEach, expect, test } from '@jest/globals';
import { failure, type FailureHint } from '../../src/domain/outcome.js';
import {
  attempt,
  BODY,
  configure,
  egress,
  HEADERS,
  HOST,
  keepWriting,
  listen,
  listenTcp,
  opened,
  raw,
  success,
  tls,
  useEgress,
} from '../support/egress.js';
import { eventually } from '../support/wait.js';

useEgress();

describe('the request', () => {
  test('carries the query, headers and bytes unchanged, with a length and never in chunks', async () => {
    const receiver = await listen();
    expect(await attempt(`${receiver.url}?T=a%2Fb&x=1&x=2`)).toEqual(success());

    expect(receiver.requests).toMatchObject([
      { method: 'POST', url: '/hook?T=a%2Fb&x=1&x=2', servername: HOST },
    ]);
    expect(receiver.requests[0]!.body.equals(BODY)).toBe(true);
    expect(receiver.requests[0]!.headers).toEqual({
      host: `${HOST}:${receiver.port}`,
      connection: 'keep-alive',
      'content-type': 'application/json',
      'content-length': String(BODY.length),
      'user-agent': 'Olesa-Webhooks/test',
    });
  });

  test.each([
    [`${HOST}.`, '127.0.0.1', HOST],
    ['127.0.0.1', '127.0.0.1', undefined],
  ])('to %s has a lawful SNI', async (host, address, servername) => {
    const receiver = await listen({ host: address });
    expect(await attempt(`https://${host}:${receiver.port}/`)).toEqual(success());
    expect(receiver.requests[0]!.servername).toBe(servername);
  });

  test('goes over plain HTTP to a loopback receiver', async () => {
    const { port } = await listen({ tls: undefined });
    expect(await attempt(`http://localhost:${port}/`)).toEqual(success());
  });

  test('ignores proxy variables', async () => {
    const [receiver, proxy] = [await listen(), await listen({ tls: undefined })];
    const before = process.env;
    opened.push({ close: () => (process.env = before) });
    process.env = { ...before, NODE_USE_ENV_PROXY: '1', NO_PROXY: '', no_proxy: '' };
    for (const name of ['HTTP_PROXY', 'HTTPS_PROXY', 'ALL_PROXY', 'http_proxy', 'https_proxy']) {
      process.env[name] = `http://127.0.0.1:${proxy.port}`;
    }
    configure();

    expect(await attempt(receiver.url)).toEqual(success());
    expect(proxy.connections).toBe(0);
  });
});

describe('the reply', () => {
  const OK = 'HTTP/1.1 200 OK\r\n';

  test.each([
    ['100 and 103 first', `HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n${OK}\r\n`],
    ['broken gzip', `${OK}Content-Encoding: gzip\r\nContent-Length: 3\r\n\r\nabc`],
    ['invalid UTF-8', `${OK}Content-Length: 2\r\n\r\n\xFF\xFE`],
    ['broken chunks', `${OK}Transfer-Encoding: chunked\r\n\r\nzz\r\n`],
    ['bare line feeds', 'HTTP/1.1 200\nServer: a\n\n'],
    ['a control character in a header', `${OK}Server: a\x01b\r\n\r\n`],
    ['a space in a header name', `${OK}Powered By: a\r\n\r\n`],
    ['two lengths', `HTTP/1.1 100 Continue\r\n\r\n${OK}Content-Length: 1\r\nContent-Length: 2\r\n\r\n`],
    ['a 64 KiB header', `${OK}Set-Cookie: ${'a'.repeat(64 * 1024)}\r\n\r\n`],
    ['a 1 MiB header', `${OK}Set-Cookie: ${'a'.repeat(1024 * 1024)}\r\n\r\n`],
  ])('200 with %s is success', async (_name, reply) => {
    const receiver = await listen({ respond: raw(reply) });
    expect(await attempt(receiver.url)).toEqual(success(200));
  });

  test.each([
    ['fast', 32 * 1024],
    ['slow', 1],
  ])('200 with a %s endless body is success, and we hang up', async (_name, size) => {
    let closed = false;
    const receiver = await listen({
      respond(_request, response) {
        response.socket!.once('close', () => (closed = true)).write(`${OK}\r\n`);
        keepWriting(response, 'a'.repeat(size));
      },
    });
    expect(await attempt(receiver.url)).toEqual(success(200));
    await eventually(() => expect(closed).toBe(true));
  });

  test.each<[number, FailureHint]>([
    [400, 'request_rejected'],
    [401, 'signature_rejected'],
    [404, 'path_not_found'],
    [405, 'method_not_allowed'],
    [410, 'path_not_found'],
    [413, 'body_too_large'],
    [429, 'rate_limited'],
    [500, 'server_error'],
  ])('%i is %s', async (status, hint) => {
    const receiver = await listen({ respond: (_request, response) => response.writeHead(status).end() });
    expect(await attempt(receiver.url)).toEqual(failure(hint, status));
  });

  test.each([301, 307])('%i is not followed', async (status) => {
    const second = await listen();
    const first = await listen({
      respond: (_request, response) => response.writeHead(status, { Location: second.url }).end(),
    });
    expect(await attempt(first.url)).toEqual(failure('use_final_url', status));
    expect(second.connections).toBe(0);
  });

  test.each(['', 'Connection: Upgrade\r\nUpgrade: websocket\r\n'])(
    '101 with %j fails at once',
    async (headers) => {
      const receiver = await listen({ respond: raw(`HTTP/1.1 101 Switching Protocols\r\n${headers}\r\n`) });
      expect(await attempt(receiver.url)).toEqual(failure('request_rejected', 101));
    },
  );

  test('Retry-After is passed on', async () => {
    const receiver = await listen({
      respond: (_request, response) => response.writeHead(503, { 'Retry-After': '90' }).end(),
    });
    expect(await attempt(receiver.url)).toEqual({ ...failure('server_error', 503), retryAfterMs: 90_000 });
  });

  test('of another protocol is reply_not_http', async () => {
    const receiver = await listen({ respond: raw('220 mail ready\r\n') });
    expect(await attempt(receiver.url)).toEqual(failure('reply_not_http'));
  });
});

describe('the deadline', () => {
  beforeEach(() => configure({ sendTimeoutMs: 1500 }));

  test('ends the wait for a receiver that says nothing', async () => {
    const receiver = await listen({ respond: () => undefined });
    expect(await attempt(receiver.url)).toEqual(failure('reply_timeout'));
  });

  test('is not moved by trickled headers', async () => {
    const receiver = await listen({
      respond(_request, response) {
        response.socket!.write('HTTP/1.1 200 OK\r\nServer: ');
        keepWriting(response, 'a');
      },
    });
    expect(await attempt(receiver.url)).toEqual(failure('reply_timeout'));
  });

  test('covers the TLS handshake', async () => {
    expect(await attempt(await listenTcp(() => undefined))).toEqual(failure('connect_timeout'));
  });
});

/** On a thread of its own, so that it can answer and close while the body is still being written. */
const HASTY_SERVER = `
  const { parentPort, workerData } = require('node:worker_threads');
  const server = require('node:tls').createServer(workerData, (socket) => {
    socket.on('error', () => undefined);
    socket.once('data', () => socket.pause().write('HTTP/1.1 200 OK\\r\\n\\r\\n', () => socket.destroy()));
  });
  server.listen(0, '127.0.0.1', () => parentPort.postMessage(server.address().port));`;

test.each([100_000, 8_000_000])(
  'a 200 sent before %i bytes of body were read is a success every time',
  async (size) => {
    const server = new Worker(HASTY_SERVER, { eval: true, workerData: tls });
    opened.push({ close: () => server.terminate() });
    const [port] = await once(server, 'message');
    const request = {
      url: `https://${HOST}:${port}/`,
      addresses: ['127.0.0.1'],
      headers: HEADERS,
      body: Buffer.alloc(size),
    };
    const statuses = [];
    while (statuses.length < 24) statuses.push((await egress.post(request)).httpStatus);
    expect(statuses).toEqual(Array(24).fill(200));
  },
);

test.each([
  [202, 'SG-Captcha', 'challenge', null, 'firewall_challenge'],
  [202, 'x-amzn-waf-action', 'challenge', null, 'firewall_challenge'],
  [200, 'cf-mitigated', 'challenge', null, 'firewall_challenge'],
  [200, 'x-amzn-waf-action', 'allow', null, null],
  [403, 'cf-mitigated', 'challenge', 'http_status', 'signature_rejected'],
])('a %i with %s: %s has the error %s and the hint %s', async (httpStatus, name, value, error, hint) => {
  const receiver = await listen({
    respond: (_request, response) => void response.writeHead(httpStatus, { [name]: value }).end(),
  });
  expect(await attempt(receiver.url)).toEqual({ httpStatus, error, hint });
});
