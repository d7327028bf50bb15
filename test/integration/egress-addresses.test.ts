import { once } from 'node:events';
import { connect } from 'node:net';
import { expect } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import {
  attempt,
  configure,
  dns,
  FORBIDDEN,
  HOST,
  listen,
  opened,
  post,
  success,
  useEgress,
} from '../support/egress.js';
import { Program } from '../support/process.js';

useEgress();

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

test('an A answer that comes 800 ms after an AAAA at which nothing listens is still used', async () => {
  const { url } = await listen();
  dns.set(HOST, { addresses: ['::1', '127.0.0.1'], lateMs: 800 });
  expect(await attempt(url)).toEqual(success());
});

test('one that is slow to accept has the whole timeout, though the other has long been tried', async () => {
  const [receiver, acceptsAfterMs] = [await listen(), 4_000];
  // The kernel drops connections to a listener whose backlog is full, and this one is too busy to empty it.
  const relay = new Program(process.execPath, [
    '--eval',
    `const net = require('node:net');
     const server = net.createServer((near) => require('node:stream').pipeline(near, net.connect(${receiver.port}, '127.0.0.1'), near, () => {}));
     server.listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
       require('node:fs').writeSync(1, String(server.address().port));
       Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ${acceptsAfterMs});
     });`,
  ]);
  opened.push({ close: () => relay.stop() });
  const port = Number((await relay.printed(/^\d+/))[0]);
  await Promise.all(
    [1, 2].map(() =>
      once(
        connect(port, '127.0.0.1')
          .on('error', () => undefined)
          .unref(),
        'connect',
      ),
    ),
  );

  expect(await post(`https://${HOST}:${port}/`, ['127.0.0.1', '::1'])).toEqual(success());
});
