import { beforeEach, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { ResolverDownError, WayOutError } from '../../src/egress/own-faults.js';
import { attempt, dns, egress, listenTcp, post, success, useEgress } from '../support/egress.js';
import { eventually } from '../support/wait.js';
import { type Host, knowWitnesses, startHost, stopAll } from '../support/witnesses.js';

const REFUSED = failure('connection_refused');

let a: Host, b: Host, c: Host;

useEgress();
beforeEach(async () => {
  [a, b, c] = await Promise.all([startHost('a', 11), startHost('b', 12), startHost('c', 13)]);
  await a.stop();
});

test("three witnesses get a connection and no request, and the failure is the receiver's", async () => {
  const [beside, forbidden, d, e] = await Promise.all([
    startHost('x', 12),
    startHost('y', 2),
    startHost('d', 14),
    startHost('e', 15),
  ]);
  const hosts = [forbidden, b, beside, c, d, e];
  const { faults } = knowWitnesses(hosts);
  expect(await a.send()).toEqual(REFUSED);
  await eventually(() => expect(hosts.map(({ server }) => server.connections)).toEqual([0, 1, 0, 1, 1, 0]));
  expect(hosts.flatMap(({ server }) => server.requests)).toEqual([]);
  expect(faults).toEqual([]);
});

test('when no witness connects the fault is ours until one does, and so is a second outage', async () => {
  const { faults } = knowWitnesses([a, b, c]);
  for (let outage = 0; outage < 2; outage++) {
    await stopAll(b, c);
    await expect(a.send()).rejects.toThrow(WayOutError);
    await expect(b.send()).rejects.toThrow(WayOutError);
    expect(egress.fault).toBe('way_out');
    await c.start();
    await eventually(() => expect(egress.fault).toBeUndefined());
    expect(await a.send()).toEqual(REFUSED);
  }
  expect(faults).toEqual(['way_out', 'none', 'way_out', 'none']);
});

test('a new connection to an unknown host ends the fault, and a kept one does not', async () => {
  const [kept, unknown] = await Promise.all([startHost('d', 14), startHost('e', 15)]);
  knowWitnesses([b, c]);
  await kept.send();
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(WayOutError);
  expect([await kept.send(), egress.fault]).toEqual([success(), 'way_out']);
  expect([await unknown.send(), egress.fault]).toStrictEqual([success(), undefined]);
});

test('the fault ends when fewer than two witnesses are left', async () => {
  const hosts = [b, c];
  const { faults } = knowWitnesses(hosts);
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(WayOutError);
  hosts.pop();
  await eventually(() => expect(faults).toEqual(['way_out', 'none']));
  expect(await a.send()).toEqual(REFUSED);
});

test('two dead hosts at one address are too few, and that is not asked again at once', async () => {
  const beside = await startHost('x', 12);
  const { asked } = knowWitnesses([b, beside]);
  await stopAll(b, beside);
  expect([await a.send(), await a.send()]).toEqual([REFUSED, REFUSED]);
  expect(asked).toEqual(['a']);
});

test('an account is not its own witness, in a shared check or under a standing fault', async () => {
  const b2 = await startHost('b', 14);
  knowWitnesses([a, b, b2]);
  await stopAll(b, b2);
  const [ofA, ofB] = await Promise.allSettled([a.send(), b.send()]);
  expect(ofA).toMatchObject({ reason: expect.any(WayOutError) });
  expect(ofB).toMatchObject({ value: REFUSED });
  expect([await b2.send(), egress.fault]).toEqual([REFUSED, 'way_out']);
});

test("an account that owns another's witnesses is cleared by witnesses of its own", async () => {
  const more = await Promise.all([startHost('b', 14), startHost('b', 15)]);
  knowWitnesses([b, ...more, c, a]);
  await stopAll(b, c, ...more);
  await expect(a.send()).rejects.toThrow(WayOutError);
  await expect(b.send()).rejects.toThrow(WayOutError);
});

test('when the newest hosts stop together, a recheck finds one that works, and the guess is not repeated', async () => {
  const stopped = await Promise.all(Array.from({ length: 8 }, (_, n) => startHost(`stopped-${n}`, 20 + n)));
  const hosts = [...stopped, b];
  const { faults } = knowWitnesses(hosts);
  await stopAll(...stopped);
  await expect(a.send()).rejects.toThrow(WayOutError);
  await eventually(() => expect(faults).toEqual(['way_out', 'none']));
  // The next random choice of hosts leaves out the one that works.
  hosts.pop();
  expect(await a.send()).toEqual(REFUSED);
  expect([faults, b.server.requests]).toEqual([['way_out', 'none'], []]);
});

test('hosts that ordinary sends have found dead are passed over', async () => {
  const stopped = await Promise.all(Array.from({ length: 8 }, (_, n) => startHost(`stopped-${n}`, 20 + n)));
  const { faults } = knowWitnesses([...stopped, b]);
  await stopAll(...stopped);
  for (const { url } of stopped) await attempt(url);
  expect([await a.send(), faults]).toEqual([REFUSED, []]);
});

test("during an outage another account's failure is excused with no further test connection", async () => {
  const lookUpsOfB = () => dns.queries.filter(({ name }) => name === b.name).length;
  knowWitnesses([b, c]);
  await stopAll(b, c);
  await expect(a.send()).rejects.toThrow(WayOutError);
  const before = lookUpsOfB();
  for (const account of ['x', 'y', 'x'])
    await expect(post(a.url, [a.address], account)).rejects.toThrow(WayOutError);
  // One recheck may have come in between.
  expect(lookUpsOfB() - before).toBeLessThanOrEqual(2);
});

test('the failures of many accounts share checks', async () => {
  const { asked } = knowWitnesses([b, c]);
  const outcomes = await Promise.all(Array.from({ length: 50 }, (_, n) => attempt(a.url, `dead-${n}`)));
  expect(outcomes).toEqual(outcomes.map(() => REFUSED));
  expect(asked.length).toBeLessThanOrEqual(2);
  expect(b.server.connections).toBeLessThanOrEqual(2);
});

test('no witness is asked about a failure after connecting, or without an account', async () => {
  const { asked } = knowWitnesses([b, c], { sendTimeoutMs: 500 });
  await stopAll(b, c);
  expect(await attempt(await listenTcp(() => undefined), 'a')).toEqual(failure('connect_timeout'));
  expect(await attempt(a.url)).toEqual(REFUSED);
  expect(asked).toEqual([]);
});

test('a connection made since the failure settles it, whatever the witnesses would say', async () => {
  let isAsked = false;
  knowWitnesses([], { findWitnesses: () => new Promise(() => (isAsked = true)) });
  const sending = a.send();
  await eventually(() => expect(isAsked).toBe(true));
  await b.send();
  expect(await sending).toEqual(REFUSED);
});

test('an error in finding witnesses is let through, and a search that hangs is given up', async () => {
  const error = new Error('The database is down');
  knowWitnesses([], { findWitnesses: () => Promise.reject(error) });
  await expect(a.send()).rejects.toBe(error);
  knowWitnesses([], { findWitnesses: () => new Promise(() => undefined) });
  await expect(a.send()).rejects.toThrow('could not be checked in time');
  expect(egress.fault).toBeUndefined();
});

test('witnesses that our resolver cannot look up are not taken for too few', async () => {
  const { faults } = knowWitnesses([b, c]);
  dns.goDown('servfail');
  await expect(post(a.url, [a.address], 'a')).rejects.toThrow(ResolverDownError);
  dns.comeBack();
  await eventually(() => expect(faults).toEqual(['resolver', 'none']));
});

test("witnesses whose own name servers are dead leave the failure the receiver's", async () => {
  knowWitnesses([b, c]);
  for (const { name } of [b, c]) dns.set(name, 'silent');
  expect(await a.send()).toEqual(REFUSED);
});

test('closing blames nobody', async () => {
  const { asked } = knowWitnesses([b, c]);
  dns.set(b.name, 'silent');
  const sending = a.send();
  await eventually(() => expect(asked).toEqual(['a']));
  egress.close();
  await expect(sending).rejects.toThrow();
});
