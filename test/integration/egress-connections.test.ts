import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { expect } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import {
  attempt,
  dns,
  egress,
  HOST,
  listen,
  listenTcp,
  post,
  success,
  useEgress,
} from '../support/egress.js';

useEgress();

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
  expect(await attempt(await listenTcp((socket) => socket.destroy()))).toEqual(failure('connection_closed'));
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
  receiver.respond = (_request, response) => setTimeout(() => response.destroy(), 2_100);

  expect(await attempt(receiver.url)).toEqual(failure('connection_closed'));
  expect(receiver.requests).toHaveLength(2);
});

test('closing throws for a POST under way, instead of blaming the receiver', async () => {
  const receiver = await listen({ respond: () => egress.close() });
  await expect(attempt(receiver.url)).rejects.toThrow('Egress is closed');
});
