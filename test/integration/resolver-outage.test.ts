import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { Egress } from '../../src/egress/egress.js';
import { ResolverDownError } from '../../src/egress/own-faults.js';
import { type DnsServer, startDnsServer } from '../support/dns-server.js';
import { eventually } from '../support/wait.js';

const WORKING = 'https://working.example.test/';
const BROKEN = 'https://broken.example.test/';
const RECEIVERS_FAULT = { failure: failure('dns_unavailable') };

let dns: DnsServer;
let egress: Egress;

/** Each control question has a name of its own, which a repeated packet keeps. */
const controlQuestions = () =>
  new Set(dns.queries.map(({ name }) => name).filter((name) => !name.endsWith('.example.test'))).size;

beforeEach(async () => {
  dns = await startDnsServer();
  dns.set('working.example.test', ['127.0.0.1']);
  dns.set('broken.example.test', 'servfail');
  egress = new Egress({
    allowLoopback: true,
    blockedCidrs: [],
    dnsServers: [dns.address],
    sendTimeoutMs: 1_000,
    dnsTimeoutMs: 1_000,
  });
});
afterEach(() => {
  egress.close();
  return dns.close();
});

test.each(['silent', 'servfail', 'refused'] as const)(
  'a resolver that is %s to everything is our fault, and its return is noticed with no look-up',
  async (how) => {
    dns.goDown(how);
    await expect(egress.resolve(WORKING)).rejects.toThrow(ResolverDownError);
    expect(egress.resolverState).toBe('down');

    dns.comeBack();
    await eventually(() => expect(egress.resolverState).toBe('up'));
    expect(await egress.resolve(WORKING)).toEqual({ addresses: ['127.0.0.1'] });
  },
);

test('look-ups that get an answer cause no control question', async () => {
  await egress.resolve(WORKING);
  expect(await egress.resolve('https://missing.example.test/')).toEqual({
    failure: failure('name_not_found'),
  });
  expect(egress.resolverState).toBe('up');
  expect(controlQuestions()).toBe(0);
});

test("dead name servers are the receiver's fault, and their look-ups share control questions", async () => {
  const results = await Promise.all(Array.from({ length: 20 }, () => egress.resolve(BROKEN)));
  expect(results).toEqual(results.map(() => RECEIVERS_FAULT));
  expect(egress.resolverState).toBe('up');
  // One for the first to fail, and one for all that failed after it was sent.
  expect([1, 2]).toContain(controlQuestions());
});

test('a resolver that goes down just after a good control answer is our fault', async () => {
  expect(await egress.resolve(BROKEN)).toEqual(RECEIVERS_FAULT);
  dns.goDown('servfail');
  await expect(egress.resolve(WORKING)).rejects.toThrow(ResolverDownError);
});

test('a resolver that comes back just before the control question blames nobody', async () => {
  dns.set('working.example.test', 'servfail');
  await egress.resolve(BROKEN);
  const resolving = egress.resolve(WORKING);
  await eventually(() => expect(dns.queries).toContainEqual({ name: 'working.example.test', type: 'A' }));
  dns.set('working.example.test', ['127.0.0.1']);
  expect(await resolving).toEqual({ addresses: ['127.0.0.1'] });
  expect(controlQuestions()).toBe(2);
});

test('a receiver can be connected while our resolver is down', async () => {
  dns.goDown('refused');
  await expect(egress.resolve(WORKING)).rejects.toThrow(ResolverDownError);
  expect(await egress.vetUrl(WORKING)).toEqual({ url: WORKING });
});
