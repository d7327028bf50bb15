import { once } from 'node:events';
import { createServer } from 'node:http';
import { type AddressInfo, connect, type Socket } from 'node:net';
import { beforeEach, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { NetworkDownError } from '../../src/egress/own-faults.js';
import { dns, egress, opened, success, useEgress } from '../support/egress.js';
import { eventually } from '../support/wait.js';
import { type Host, knowHosts, startHost } from '../support/working-hosts.js';

const BLOCKED = failure('blocked_by_proxy');

let a: Host, b: Host, c: Host;
let proxy: URL;
/** What the proxy does with a `CONNECT` to an address. */
let answer: (address: string) => number | 'tunnel' | 'silence';
let tunnelsAsked: string[];

useEgress();
beforeEach(async () => {
  [a, b, c] = await Promise.all([startHost('a', 11), startHost('b', 12), startHost('c', 13)]);
  tunnelsAsked = [];
  const server = createServer((_request, response) => response.writeHead(400).end());
  server.on('connect', ({ url = '' }, socket: Socket) => {
    const [host = '', port] = url.split(':');
    const action = answer(host);
    tunnelsAsked.push(host);
    opened.push({ close: () => socket.destroy() });
    socket.on('error', () => undefined);
    if (typeof action === 'number') socket.end(`HTTP/1.1 ${action} No\r\n\r\n`);
    if (action !== 'tunnel') return;
    const upstream = connect(Number(port), host, () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(upstream).pipe(socket);
    }).on('error', () => socket.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  opened.push(server);
  proxy = new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
});

test.each([403, 407])(
  "after a %i the other address is tried, and with none it is the receiver's",
  async (status) => {
    const { faults } = knowHosts([b], { proxy });
    answer = (address) => (address === '127.0.0.20' ? status : 'tunnel');
    dns.set(a.name, ['127.0.0.20', a.address]);
    expect(await a.send()).toEqual(success());
    dns.set(a.name, ['127.0.0.20']);
    expect(await a.send()).toEqual(BLOCKED);
    expect(faults).toEqual([]);
  },
);

test('an address that is dead says more than one that is refused', async () => {
  knowHosts([], { proxy });
  answer = (address) => (address === a.address ? 503 : 403);
  dns.set(a.name, [a.address, '127.0.0.20']);
  expect(await a.send()).toEqual(failure('connection_refused'));
});

test("with no known hosts a 403 is the receiver's, and a 407 is ours", async () => {
  const { faults } = knowHosts([], { proxy });
  answer = () => 403;
  expect(await a.send()).toEqual(BLOCKED);
  answer = () => 407;
  await expect(a.send()).rejects.toThrow('The egress proxy answered 407');
  await eventually(() => expect(faults).toEqual(['way_out', 'none']));
});

test.each([403, 407, 503, 'silence'] as const)(
  '%s for every host is ours until one connects',
  async (action) => {
    const { faults } = knowHosts([b, c], { proxy, sendTimeoutMs: 500 });
    answer = () => action;
    await expect(a.send()).rejects.toThrow(NetworkDownError);
    answer = () => 'tunnel';
    await eventually(() => expect(faults).toEqual(['way_out', 'none']));
  },
);

test('a send that began during an outage is not blamed once that has ended', async () => {
  knowHosts([b, c], { proxy, sendTimeoutMs: 3_000 });
  answer = () => 503;
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  answer = (address) => (address === a.address ? 'silence' : 503);
  const sending = a.send();
  await eventually(() => expect(tunnelsAsked.filter((address) => address === a.address)).toHaveLength(2));
  answer = () => 'tunnel';
  expect([await b.send(), egress.fault]).toEqual([success(), undefined]);
  await expect(sending).rejects.toThrow(NetworkDownError);
});
