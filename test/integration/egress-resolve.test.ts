import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { Egress, type EgressOptions } from '../../src/egress/egress.js';
import { startDnsServer, type DnsServer } from '../support/dns-server.js';
import { Program } from '../support/process.js';
import { eventually } from '../support/wait.js';

const HOST = 'hooks.example.test';
const HOOK = `https://${HOST}/a`;
const FORBIDDEN = '127.0.0.2';
/** Longer than a test may run: a test that passes with it did not wait for the deadline. */
const NEVER_MS = 600_000;

let dns: DnsServer;

function egress(options: Partial<EgressOptions> = {}) {
  return new Egress({
    allowLoopback: true,
    blockedCidrs: [`${FORBIDDEN}/32`],
    dnsServers: [dns.address],
    sendTimeoutMs: NEVER_MS,
    dnsTimeoutMs: NEVER_MS,
    ...options,
  });
}

beforeEach(async () => {
  dns = await startDnsServer();
});
afterEach(() => dns.close());

describe('resolve', () => {
  test('gives both families, IPv4 first, without the forbidden addresses', async () => {
    dns.set(HOST, ['::1', FORBIDDEN, '127.0.0.1']);
    expect(await egress().resolve(HOOK)).toEqual({ addresses: ['127.0.0.1', '::1'] });
  });

  test('throws when our own descriptors have run out, instead of blaming the name', async () => {
    dns.set(HOST, ['127.0.0.1']);
    const script = `
      import { openSync } from 'node:fs';
      import { resolveName } from '${new URL('../../dist/egress/resolver.js', import.meta.url).href}';
      const options = { servers: ['${dns.address}'], timeoutMs: 5000, signal: new AbortController().signal };
      console.log(await resolveName('${HOST}', options));
      try { for (;;) openSync('/dev/null', 'r'); } catch {}
      console.log(await resolveName('${HOST}', options).catch((error) => error.code));`;
    const limited = 'ulimit -n 100 && exec "$0" --input-type=module -e "$1"';
    const program = new Program('sh', ['-c', limited, process.execPath, script]);
    await program.exited;
    expect(program.output).toBe("{ addresses: [ '127.0.0.1' ] }\nEMFILE\n");
  });

  test('keeps 16 addresses, counted after dropping the forbidden ones', async () => {
    const allowed = Array.from({ length: 18 }, (_, index) => `127.0.1.${index + 1}`);
    dns.set(HOST, [FORBIDDEN, ...allowed]);
    expect(await egress().resolve(HOOK)).toEqual({ addresses: allowed.slice(0, 16) });
  });

  test.each([
    ['nxdomain', 'name_not_found'],
    ['servfail', 'dns_unavailable'],
  ] as const)('%s is %s', async (entry, hint) => {
    dns.set(HOST, entry);
    expect(await egress().resolve(HOOK)).toEqual({ failure: failure(hint) });
  });

  test('a name without addresses is name_not_found, behind a CNAME too', async () => {
    dns.set(HOST, []);
    dns.set('alias.example.test', { cname: HOST });
    for (const url of [HOOK, 'https://alias.example.test/']) {
      expect(await egress().resolve(url)).toEqual({ failure: failure('name_not_found') });
    }
  });

  test('silence is dns_unavailable at the deadline', async () => {
    dns.set(HOST, 'silent');
    expect(await egress({ dnsTimeoutMs: 200 }).resolve(HOOK)).toEqual({
      failure: failure('dns_unavailable'),
    });
  });

  test.each([
    ['AAAA', '127.0.0.1'],
    ['A', '::1'],
  ] as const)('does not wait out a server that ignores %s queries', async (silentOn, address) => {
    dns.set(HOST, { addresses: [address], silentOn });
    expect(await egress().resolve(HOOK)).toEqual({ addresses: [address] });
  });

  test('ten names that never answer delay no other, and closing ends their look-ups', async () => {
    const shared = egress();
    const dead = Array.from({ length: 10 }, (_, index) => `dead-${index}.example.test`);
    for (const name of dead) dns.set(name, 'silent');
    const waiting = Promise.allSettled(dead.map((name) => shared.resolve(`https://${name}/`)));
    await eventually(() => expect(new Set(dns.queries.map(({ name }) => name)).size).toBe(10));

    dns.set(HOST, ['127.0.0.1']);
    expect(await shared.resolve(HOOK)).toEqual({ addresses: ['127.0.0.1'] });

    shared.close();
    expect((await waiting).map(({ status }) => status)).toEqual(dead.map(() => 'rejected'));
  });

  test('localhost names and literals never go to DNS', async () => {
    for (const host of ['localhost', 'localhost.', 'a.localhost', 'a.b.localhost.']) {
      const url = `https://${host}/`;
      expect(await egress().resolve(url)).toEqual({ addresses: ['127.0.0.1', '::1'] });
      expect(await egress({ allowLoopback: false }).resolve(url)).toEqual({
        failure: failure('address_not_public'),
      });
    }
    expect(await egress().resolve('http://[::1]:81/')).toEqual({ addresses: ['::1'] });
    expect(dns.queries).toEqual([]);
  });

  test('a URL stored while loopback was allowed is blocked once it is not', async () => {
    expect(await egress({ allowLoopback: false }).resolve(`http://${HOST}:3000/`)).toEqual({
      failure: failure('address_not_public'),
    });
  });
});

describe('vetUrl', () => {
  test('gives the stored form, or what to change', async () => {
    dns.set(HOST, [FORBIDDEN, '127.0.0.1']);
    expect(await egress().vetUrl(' HTTPS://Hooks.Example.TEST:443/a\n')).toEqual({ url: HOOK });
    expect(await egress().vetUrl(`${HOST}/a`)).toEqual({ problem: 'missing_scheme' });
  });

  test.each(['nxdomain', 'servfail', 'silent'] as const)('accepts a name that gives %s', async (entry) => {
    dns.set(HOST, entry);
    expect(await egress({ allowLoopback: false, dnsTimeoutMs: 200 }).vetUrl(HOOK)).toEqual({ url: HOOK });
  });

  test('refuses a name that resolves only to forbidden addresses', async () => {
    dns.set(HOST, ['127.0.0.1', '::1']);
    expect(await egress({ allowLoopback: false }).vetUrl(HOOK)).toEqual({
      problem: 'forbidden_name',
    });
  });

  test.each([
    [`http://${HOST}/a`, 'not_https'],
    [`https://${HOST}:8443/a`, 'port'],
  ])('accepts %s only when loopback is allowed and the name resolves to it', async (url, problem) => {
    expect(await egress().vetUrl(url)).toEqual({ problem });
    dns.set(HOST, ['127.0.0.1']);
    expect(await egress().vetUrl(url)).toEqual({ url });
    expect(await egress({ allowLoopback: false }).vetUrl(url)).toEqual({ problem });
  });
});

test('the test DNS server serves nothing but loopback addresses', () => {
  expect(() => dns.set(HOST, ['127.0.0.1', 'not-loopback'])).toThrow('only loopback');
});
