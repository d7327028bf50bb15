import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { createSecureContext, type TLSSocket } from 'node:tls';
import { Worker } from 'node:worker_threads';
import { afterEach, beforeAll, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { failure, type Hint } from '../../src/domain/outcome.js';
import { Egress, type EgressOptions } from '../../src/egress/egress.js';
import { createAuthority, type Authority } from '../support/authority.js';
import { startDnsServer, type DnsServer } from '../support/dns-server.js';
import { startReceiver, type ReceiverOptions, type Respond } from '../support/receiver.js';
import { eventually } from '../support/wait.js';

const HOST = 'hooks.example.test';
const FORBIDDEN = '127.0.0.2';
const BODY = Buffer.from('{"output":"Отчёт 😀"}');
const HEADERS = { 'Content-Type': 'application/json', 'User-Agent': 'Olesa-Webhooks/test' };
/** Longer than a test may run: a test that passes with it did not wait for the deadline. */
const NEVER_MS = 600_000;

let authority: Authority;
let tls: { key: string; cert: string };
let dns: DnsServer;
let egress: Egress;
const opened: { close(): unknown }[] = [];

beforeAll(async () => {
  authority = await createAuthority();
  tls = await authority.issue(['*.example.test', '127.0.0.1', '::1']);
});
beforeEach(async () => {
  dns = await startDnsServer();
  opened.push(dns);
  dns.set(HOST, ['127.0.0.1']);
  configure();
});
afterEach(async () => {
  for (const resource of opened.splice(0)) await resource.close();
});

function configure(options: Partial<EgressOptions> = {}) {
  egress = new Egress({
    allowLoopback: true,
    blockedCidrs: [`${FORBIDDEN}/32`],
    dnsServers: [dns.address],
    sendTimeoutMs: NEVER_MS,
    dnsTimeoutMs: NEVER_MS,
    ca: authority.rootPem,
    ...options,
  });
  opened.push(egress);
}

async function listen(options: ReceiverOptions = {}) {
  const receiver = await startReceiver({ tls, ...options });
  opened.push(receiver);
  return Object.assign(receiver, { url: `https://${HOST}:${receiver.port}/hook` });
}

/** A listener that speaks neither TLS nor HTTP. Gives its URL. */
async function listenTcp(onConnection: (socket: Socket) => void) {
  const server = createServer((socket) => onConnection(socket.on('error', () => undefined).resume()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  opened.push(server);
  return `https://${HOST}:${(server.address() as AddressInfo).port}/`;
}

function post(url: string, addresses: string[]) {
  return egress.post({ url, addresses, headers: HEADERS, body: BODY });
}

async function attempt(url: string) {
  const resolved = await egress.resolve(url);
  return 'failure' in resolved ? resolved.failure : post(url, resolved.addresses);
}

function success(httpStatus = 204) {
  return { httpStatus, error: null, hint: null };
}

/** Writes these bytes as the reply, and leaves the connection open. */
function raw(reply: string): Respond {
  return (_request, response) => response.socket!.write(reply, 'latin1');
}

/** Writes `chunk` again and again until the client hangs up. */
function keepWriting(response: ServerResponse, chunk: string) {
  const socket = response.socket!;
  const timer = setInterval(() => socket.write(chunk), 10);
  socket.once('close', () => clearInterval(timer));
}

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

  test.each<[number, Hint]>([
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

describe('addresses', () => {
  test('a dead one is passed over, and when all are dead the connection is refused', async () => {
    const live = await listen();
    await (await listen({ host: '127.0.0.3', port: live.port })).close();
    dns.set(HOST, ['127.0.0.3', '127.0.0.1']);
    expect(await attempt(live.url)).toEqual(success());
    expect(live.requests[0]!.servername).toBe(HOST);
    expect(await post(`https://other.test:${live.port}/`, ['127.0.0.3', '127.0.0.1'])).toEqual(
      failure('certificate_name_mismatch'),
    );

    await live.close();
    expect(await attempt(live.url)).toEqual(failure('connection_refused'));
    expect(await post(live.url, ['127.0.0.1'])).toEqual(failure('connection_refused'));
  });

  test('a forbidden one is never dialled, even when handed straight to post', async () => {
    const allowed = await listen();
    const forbidden = await listen({ host: FORBIDDEN, port: allowed.port });
    const blocked = failure('address_not_public');
    dns.set(HOST, [FORBIDDEN, '127.0.0.1']);

    expect(await attempt(allowed.url)).toEqual(success());
    expect(await post(allowed.url, [FORBIDDEN, '127.0.0.1'])).toEqual(success());
    expect(await post(allowed.url, [FORBIDDEN])).toEqual(blocked);
    expect(await post(allowed.url, [])).toEqual(blocked);
    expect(await post(`https://${FORBIDDEN}:${allowed.port}/`, ['127.0.0.1'])).toEqual(blocked);
    expect(forbidden.connections).toBe(0);
  });

  test('a move to a forbidden one blocks the next attempt', async () => {
    const before = await listen();
    const after = await listen({ host: FORBIDDEN, port: before.port });
    expect(await attempt(before.url)).toEqual(success());

    dns.set(HOST, [FORBIDDEN]);
    expect(await attempt(before.url)).toEqual(failure('address_not_public'));
    expect([before.requests.length, after.connections]).toEqual([1, 0]);
  });

  test('loopback is refused unless allowed', async () => {
    const receiver = await listen();
    configure({ allowLoopback: false });
    expect(await post(receiver.url, ['127.0.0.1'])).toEqual(failure('address_not_public'));
    expect(receiver.connections).toBe(0);
  });

  test('one behind three CNAMEs, with no AAAA, is reached', async () => {
    dns.set(HOST, { cname: 'a.cdn.test' });
    dns.set('a.cdn.test', { cname: 'b.cdn.test' });
    dns.set('b.cdn.test', { cname: 'c.cdn.test' });
    dns.set('c.cdn.test', ['127.0.0.1']);
    expect(await attempt((await listen()).url)).toEqual(success());
  });

  test('NXDOMAIN is not remembered', async () => {
    const receiver = await listen();
    dns.set(HOST, 'nxdomain');
    expect(await attempt(receiver.url)).toEqual(failure('name_not_found'));
    dns.set(HOST, ['127.0.0.1']);
    expect(await attempt(receiver.url)).toEqual(success());
  });
});

describe('TLS', () => {
  test.each([
    ['expired', 'certificate_expired'],
    ['not-yet-valid', 'certificate_not_yet_valid'],
    ['self-signed', 'certificate_untrusted'],
    ['missing-intermediate', 'certificate_chain_incomplete'],
  ] as const)('the flaw %s is %s, and nothing is sent', async (flaw, hint) => {
    const receiver = await listen({ tls: await authority.issue([HOST], flaw) });
    expect(await attempt(receiver.url)).toEqual(failure(hint));
    expect(receiver.requests).toEqual([]);
  });

  test('a whole chain from an unknown authority is certificate_untrusted', async () => {
    const receiver = await listen({ tls: await (await createAuthority()).issue([HOST]) });
    expect(await attempt(receiver.url)).toEqual(failure('certificate_untrusted'));
  });

  test('a wrong name fails every time, even after the right name has connected', async () => {
    const receiver = await listen();
    expect(await attempt(receiver.url)).toEqual(success());
    for (let round = 0; round < 2; round++) {
      const outcome = await post(`https://other.test:${receiver.port}/`, ['127.0.0.1']);
      expect(outcome).toEqual(failure('certificate_name_mismatch'));
    }
    expect(receiver.requests).toHaveLength(1);
  });

  test('a host that shares its address gets its own certificate by SNI', async () => {
    const ours = createSecureContext(tls);
    const receiver = await listen({
      tls: {
        ...(await authority.issue(['other.test'])),
        SNICallback: (name, done) => done(null, name === HOST ? ours : undefined),
      },
    });
    expect(await attempt(receiver.url)).toEqual(success());
  });

  test('a server without secure renegotiation is told so', async () => {
    // A TLS 1.2 ServerHello with no extensions.
    const hello = Buffer.from(`160303002a020000260303${'00'.repeat(32)}00c02f00`, 'hex');
    const url = await listenTcp((socket) => socket.once('data', () => socket.write(hello)));
    expect(await attempt(url)).toEqual(failure('secure_renegotiation_missing'));
  });

  test.each<[string, Hint, ReceiverOptions['tls']]>([
    ['speaks plain HTTP', 'tls_handshake_failed', undefined],
    ['demands a client certificate', 'client_certificate_required', { requestCert: true }],
    ['offers only HTTP/2', 'http1_not_offered', { ALPNProtocols: ['h2'] }],
  ])('a server that %s is %s', async (_name, hint, options) => {
    const receiver = await listen({ tls: options && { ...tls, ...options } });
    expect(await attempt(receiver.url)).toEqual(failure(hint));
  });
});

describe('connections', () => {
  test('one is reused for the same addresses in any order, after a short body too', async () => {
    const receiver = await listen({ respond: (_request, response) => response.end('thanks') });
    await (await listen({ host: '127.0.0.3', port: receiver.port })).close();
    expect(await post(receiver.url, ['127.0.0.1', '127.0.0.3'])).toEqual(success(200));
    expect(await post(receiver.url, ['127.0.0.3', '127.0.0.1'])).toEqual(success(200));
    expect(receiver.connections).toBe(1);
  });

  test('one is not reused once the name has moved', async () => {
    const before = await listen();
    const after = await listen({ host: '127.0.0.3', port: before.port });
    await attempt(before.url);
    dns.set(HOST, ['127.0.0.3']);

    expect(await attempt(before.url)).toEqual(success());
    expect([before.requests.length, after.requests.length]).toEqual([1, 1]);
  });

  test('a new one resumes the TLS session', async () => {
    const resumed: boolean[] = [];
    const receiver = await listen({
      respond(_request, response) {
        resumed.push((response.socket as TLSSocket).isSessionReused());
        response.writeHead(204, { Connection: 'close' }).end();
      },
    });
    await attempt(receiver.url);
    await attempt(receiver.url);
    expect(resumed).toEqual([false, true]);
  });

  test('when idle ones close as they are reused, the POST goes once more on a new one', async () => {
    const used = new Set<Socket>();
    const receiver = await listen({
      respond({ url }, response) {
        const socket = response.socket!;
        if (url === '/hook?again' && used.has(socket)) socket.destroy();
        else response.writeHead(204).end();
        used.add(socket);
      },
    });
    await Promise.all([1, 2, 3].map(() => post(receiver.url, ['127.0.0.1'])));

    expect(await attempt(`${receiver.url}?again`)).toEqual(success());
    expect([receiver.requests.length, receiver.connections]).toEqual([5, 4]);
  });

  test('a new one that closes is connection_closed, with no second send', async () => {
    const receiver = await listen({ respond: (_request, response) => response.destroy() });
    expect(await attempt(receiver.url)).toEqual(failure('connection_closed'));
    expect(receiver.requests).toHaveLength(1);
    expect(await attempt(await listenTcp((socket) => socket.destroy()))).toEqual(
      failure('connection_closed'),
    );
  });

  test('a reused one that closes in mid-reply gets no second send', async () => {
    const receiver = await listen();
    await attempt(receiver.url);
    receiver.respond = (_request, response) => response.socket!.end('HTTP/1.1 5');

    expect(await attempt(receiver.url)).toEqual(failure('connection_closed'));
    expect(receiver.requests).toHaveLength(2);
  });

  test('a reused one that holds the POST for seconds and then closes gets no second send', async () => {
    const receiver = await listen();
    await attempt(receiver.url);
    const clock = jest.spyOn(performance, 'now');
    receiver.respond = (_request, response) => {
      clock.mockReturnValue(performance.now() + 3_000);
      response.destroy();
    };

    expect(await attempt(receiver.url).finally(() => clock.mockRestore())).toEqual(
      failure('connection_closed'),
    );
    expect(receiver.requests).toHaveLength(2);
  });

  test('closing throws for a POST under way, instead of blaming the receiver', async () => {
    const receiver = await listen({ respond: () => egress.close() });
    await expect(attempt(receiver.url)).rejects.toThrow('Egress is closed');
  });
});

test('an A answer that comes 800 ms after an AAAA at which nothing listens is still used', async () => {
  const { url } = await listen();
  dns.set(HOST, { addresses: ['::1', '127.0.0.1'], lateMs: 800 });
  expect(await attempt(url)).toEqual(success());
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
