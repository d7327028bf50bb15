import { beforeEach, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { ResolverDownError, NetworkDownError } from '../../src/egress/own-faults.js';
import { attempt, dns, egress, listenTcp, post, success, useEgress } from '../support/egress.js';
import { eventually } from '../support/wait.js';
import { type Host, knowHosts, startHost, stopAll } from '../support/working-hosts.js';

const REFUSED = failure('connection_refused');

let a: Host, b: Host, c: Host;

useEgress();
beforeEach(async () => {
  [a, b, c] = await Promise.all([startHost('a', 11), startHost('b', 12), startHost('c', 13)]);
  await a.stop();
});

test("three known hosts get a connection and no request, and the failure is the receiver's", async () => {
  const [forbidden, d, e] = await Promise.all([startHost('y', 2), startHost('d', 14), startHost('e', 15)]);
  const hosts = [forbidden, b, c, d, e];
  const { faults } = knowHosts([forbidden, b, { ...b, account: 'x' }, c, d, e]);
  expect(await a.send()).toEqual(REFUSED);
  await eventually(() => expect(hosts.map(({ server }) => server.connections)).toEqual([0, 1, 1, 1, 0]));
  expect(hosts.flatMap(({ server }) => server.requests)).toEqual([]);
  expect(faults).toEqual([]);
});

test('when no known host connects the fault is ours until one does, and so is a second outage', async () => {
  const { faults } = knowHosts([a, b, c]);
  for (let outage = 0; outage < 2; outage++) {
    await stopAll(b, c);
    await expect(a.send()).rejects.toThrow(NetworkDownError);
    await expect(b.send()).rejects.toThrow(NetworkDownError);
    expect(egress.fault).toBe('way_out');
    await c.start();
    await eventually(() => expect(egress.fault).toBeUndefined());
    expect(await a.send()).toEqual(REFUSED);
  }
  expect(faults).toEqual(['way_out', 'none', 'way_out', 'none']);
});

test('a new connection to an unknown host ends the fault, and a kept one does not', async () => {
  const [kept, unknown] = await Promise.all([startHost('d', 14), startHost('e', 15)]);
  knowHosts([b, c]);
  await kept.send();
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  expect([await kept.send(), egress.fault]).toEqual([success(), 'way_out']);
  expect([await unknown.send(), egress.fault]).toStrictEqual([success(), undefined]);
});

test('the fault ends when fewer than two known hosts are left', async () => {
  const hosts = [b, c];
  const { faults } = knowHosts(hosts);
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  hosts.pop();
  await eventually(() => expect(faults).toEqual(['way_out', 'none']));
  expect(await a.send()).toEqual(REFUSED);
});

test('two dead hosts at one address are too few, and that is not asked again at once', async () => {
  const beside = await startHost('x', 12);
  const seen = knowHosts([b, beside]);
  await stopAll(b, beside);
  expect([await a.send(), await a.send()]).toEqual([REFUSED, REFUSED]);
  expect(seen.rounds).toBe(1);
});

test("an account's own hosts do not excuse it, in a shared round or during an outage", async () => {
  const b2 = await startHost('b', 14);
  knowHosts([a, b, b2]);
  await stopAll(b, b2);
  const [ofA, ofB] = await Promise.allSettled([a.send(), b.send()]);
  expect(ofA).toMatchObject({ reason: expect.any(NetworkDownError) });
  expect(ofB).toMatchObject({ value: REFUSED });
  expect([await b2.send(), egress.fault]).toEqual([REFUSED, 'way_out']);
});

test('an account whose hosts excused another is itself excused by other hosts', async () => {
  const more = await Promise.all([startHost('b', 14), startHost('b', 15)]);
  knowHosts([b, ...more, c, a]);
  await stopAll(b, c, ...more);
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  await expect(b.send()).rejects.toThrow(NetworkDownError);
});

test("an account's own dead hosts are no outage", async () => {
  const b2 = await startHost('b', 14);
  const { faults } = knowHosts([b, b2]);
  await stopAll(b, b2);
  expect([await b.send(), faults]).toEqual([REFUSED, []]);
});

test('accounts that share their hosts excuse each other', async () => {
  knowHosts([b, c].flatMap((host) => ['x', 'y'].map((account) => ({ ...host, account }))));
  await stopAll(b, c);
  for (const account of ['x', 'y']) await expect(attempt(b.url, account)).rejects.toThrow(NetworkDownError);
});

test('when the newest hosts stop together, a later one in the list shows that the network works', async () => {
  const stopped = await Promise.all(Array.from({ length: 8 }, (_, n) => startHost(`stopped-${n}`, 20 + n)));
  const { faults } = knowHosts([...stopped, b]);
  await stopAll(...stopped);
  expect([await a.send(), faults, b.server.requests]).toEqual([REFUSED, [], []]);
});

test('a wrong guess ends once a working host is listed, which is left alone once it is not', async () => {
  const working = await startHost('d', 14);
  const hosts = [b, c];
  const { faults } = knowHosts(hosts);
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  hosts.push(working);
  await eventually(() => expect([faults, working.server.connections]).toEqual([['way_out', 'none'], 1]));
  hosts.pop();
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  expect(working.server.connections).toBe(1);
});

test("during an outage another account's failure is excused with no further test connection", async () => {
  const lookUpsOfB = () => dns.queries.filter(({ name }) => name === b.name).length;
  knowHosts([b, c]);
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(NetworkDownError);
  const before = lookUpsOfB();
  for (const account of ['x', 'y', 'x'])
    await expect(post(a.url, [a.address], account)).rejects.toThrow(NetworkDownError);
  // One recheck may have come in between.
  expect(lookUpsOfB() - before).toBeLessThanOrEqual(2);
});

test('the failures of many accounts share checks', async () => {
  const seen = knowHosts([b, c]);
  const outcomes = await Promise.all(Array.from({ length: 50 }, (_, n) => attempt(a.url, `dead-${n}`)));
  expect(outcomes).toEqual(outcomes.map(() => REFUSED));
  expect(seen.rounds).toBeLessThanOrEqual(2);
  expect(b.server.connections).toBeLessThanOrEqual(2);
});

test('no known host is asked about a failure after connecting, or without an account', async () => {
  const seen = knowHosts([b, c], { sendTimeoutMs: 500 });
  await stopAll(b, c);
  expect(await attempt(await listenTcp(() => undefined), 'a')).toEqual(failure('connect_timeout'));
  expect(await attempt(a.url)).toEqual(REFUSED);
  expect(seen.rounds).toBe(0);
});

test('a connection made since the failure settles it, whatever the known hosts would say', async () => {
  let isAsked = false;
  knowHosts([], { listWorkingHosts: () => new Promise(() => (isAsked = true)) });
  const sending = a.send();
  await eventually(() => expect(isAsked).toBe(true));
  await b.send();
  expect(await sending).toEqual(REFUSED);
});

test('an error in finding known hosts is let through, and a search that hangs is given up', async () => {
  const error = new Error('The database is down');
  knowHosts([], { listWorkingHosts: () => Promise.reject(error) });
  await expect(a.send()).rejects.toBe(error);
  knowHosts([], { listWorkingHosts: () => new Promise(() => undefined) });
  await expect(a.send()).rejects.toThrow('could not be checked in time');
  expect(egress.fault).toBeUndefined();
});

test('known hosts that our resolver cannot look up are not taken for too few', async () => {
  const { faults } = knowHosts([b, c]);
  dns.goDown('servfail');
  await expect(post(a.url, [a.address], 'a')).rejects.toThrow(ResolverDownError);
  dns.comeBack();
  await eventually(() => expect(faults).toEqual(['resolver', 'none']));
});

test("known hosts whose own name servers are dead leave the failure the receiver's", async () => {
  knowHosts([b, c]);
  for (const { name } of [b, c]) dns.set(name, 'silent');
  expect(await a.send()).toEqual(REFUSED);
});

test('closing blames nobody', async () => {
  const seen = knowHosts([b, c]);
  dns.set(b.name, 'silent');
  const sending = a.send();
  await eventually(() => expect(seen.rounds).toBe(1));
  egress.close();
  await expect(sending).rejects.toThrow();
});
