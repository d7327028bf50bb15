import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { ProxyError } from '../../src/egress/proxy.js';
import { NetworkDownError } from '../../src/egress/own-faults.js';
import { dns, egress, success, useEgress } from '../support/egress.js';
import { type Peer, startTinyproxy } from '../support/peers.js';
import { eventually } from '../support/wait.js';
import { type Host, knowHosts, startHost, stopAll } from '../support/working-hosts.js';

/** Outside what the proxy's filter allows. */
const DENIED = '127.0.1.1';

let a: Host, b: Host, c: Host;
let tinyproxy: Peer;

const withPassword = (password: string) => ({
  proxy: new URL(`http://olesa:${password}@127.0.0.1:${tinyproxy.port}`),
});

useEgress();
beforeEach(async () => {
  [a, b, c] = await Promise.all([startHost('a', 11), startHost('b', 12), startHost('c', 13)]);
  tinyproxy = await startTinyproxy();
});
afterEach(() => tinyproxy.stop());

test('a denied address is passed over, and the only one is blocked by the proxy', async () => {
  const { faults } = knowHosts([b, c], withPassword('secret'));
  dns.set(a.name, [DENIED, a.address]);
  expect(await a.send()).toEqual(success());
  dns.set(a.name, [DENIED]);
  expect(await a.send()).toEqual(failure('blocked_by_proxy'));
  await tinyproxy.program.printed(new RegExp(`CONNECT ${b.address}:${b.server.port}`));
  expect(faults).toEqual([]);
});

test('a proxy that reaches no host is our fault until it reaches one', async () => {
  const { faults } = knowHosts([b, c], withPassword('secret'));
  await stopAll(a, b, c);
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  await b.start();
  await eventually(() => expect(faults).toEqual(['way_out', 'none']));
  expect(await a.send()).toEqual(failure('connection_refused'));
});

test('a proxy that is away is our fault with no known hosts, each time, and its return is noticed', async () => {
  const { faults } = knowHosts([], withPassword('secret'));
  for (let outage = 0; outage < 2; outage++) {
    await tinyproxy.stop();
    await expect(a.send()).rejects.toThrow(ProxyError);
    tinyproxy = await startTinyproxy(tinyproxy.port);
    await eventually(() => expect(egress.fault).toBeUndefined());
  }
  expect(faults).toEqual(['way_out', 'none', 'way_out', 'none']);
});

test('a wrong password is our fault, and the error says what to check', async () => {
  knowHosts([b, c], withPassword('wrong'));
  await expect(a.send()).rejects.toThrow(/answered 40[17]. Check its password/);
  expect(egress.fault).toBe('way_out');
});
