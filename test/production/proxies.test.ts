import { afterAll, beforeAll, expect, test } from '@jest/globals';
import getPort from 'get-port';
import { Egress } from '../../src/egress/egress.js';
import { bodyOf } from '../support/api.js';
import { type Peer, startNginx, startTinyproxy } from '../support/peers.js';
import { Stack } from '../support/stack.js';

const stack = new Stack();
let proxy: Peer;
let nginx: Peer;

beforeAll(async () => {
  proxy = await startTinyproxy();
  const port = await getPort();
  await stack.start({
    OLESA_EGRESS_PROXY: `http://olesa:secret@127.0.0.1:${proxy.port}`,
    OLESA_PUBLIC_URL: `http://127.0.0.1:${port}/hooks/`,
  });
  nginx = await startNginx(
    port,
    `server { listen 127.0.0.1:${port}; location /hooks/ { proxy_pass ${stack.service.url}/; } }`,
  );
});
afterAll(() => Promise.all([stack.stop(), proxy.stop(), nginx.stop()]));

test('the proxy is told the checked address and never the name, and a dead address is passed over', async () => {
  const { account, hook } = await stack.customer();
  stack.dns.set(hook.server.name, ['127.0.0.9', '127.0.0.1']);
  await account.report();
  await hook.entry({ status: 'succeeded', attempts: 1 });
  await proxy.program.printed(new RegExp(`CONNECT 127.0.0.1:${hook.server.port}`));
  expect(proxy.program.output).not.toContain('example.test');
  expect(hook.server.requests[0]!.servername).toBe(hook.server.name);
});

test("a wrong certificate and a closed port are still the receiver's failures", async () => {
  const wrong = await stack.customer(undefined, { tls: await stack.authority.issue(['other.test']) });
  const closed = await stack.customer();
  await closed.hook.server.close();
  for (const { account } of [wrong, closed]) await account.report();
  await wrong.hook.entry({ attempts: 1, error: 'tls_error' });
  await closed.hook.entry({ attempts: 1, error: 'connection_failed' });
});

test('a proxy that is away uses up no attempt', async () => {
  const { account, hook } = await stack.customer();
  await proxy.stop();
  await account.report();
  await hook.entry({ attempts: 0, waiting_for: 'service' });
  proxy = await startTinyproxy(proxy.port);
  await hook.entry({ status: 'succeeded', attempts: 1 });
});

test('a wrong password, and a proxy that is frozen, are our own faults', async () => {
  const { url } = await stack.endpoint();
  function postAs(password: string) {
    const options = {
      allowLoopback: true,
      blockedCidrs: [],
      dnsServers: [stack.dns.address],
      dnsTimeoutMs: 5_000,
    };
    const egress = new Egress({
      ...options,
      sendTimeoutMs: 3_000,
      proxy: new URL(`http://olesa:${password}@127.0.0.1:${proxy.port}`),
    });
    return egress
      .post({ url, addresses: ['127.0.0.1'], headers: {}, body: Buffer.from('{}') })
      .finally(() => egress.close());
  }
  await expect(postAs('wrong')).rejects.toThrow(/The egress proxy answered 40[17]/);
  proxy.program.child.kill('SIGSTOP');
  await expect(postAs('secret')).rejects.toThrow('The egress proxy does not answer');
  proxy.program.child.kill('SIGCONT');
});

test('under a path prefix, the docs and the settings page find all that they name', async () => {
  const prefix = `http://127.0.0.1:${nginx.port}/hooks/`;
  const { url: link } = await bodyOf(201, stack.platform.post('/v1/platform/accounts/a/portal-sessions'));
  for (const address of [link, `${prefix}console`, `${prefix}console/`, `${prefix}docs`, `${prefix}docs/`]) {
    const page = await fetch(address);
    const named = [...(await page.text()).matchAll(/(?:src|href)=["']([^"']+)/g)].map(
      ([, path]) => new URL(path!, page.url),
    );
    expect(named.length).toBeGreaterThan(1);
    for (const { href } of named)
      expect([href.startsWith(prefix), (await fetch(href)).status]).toEqual([true, 200]);
  }
  const { servers }: any = await (await fetch(`${prefix}openapi.json`)).json();
  expect(new URL(servers[0].url, `${prefix}openapi.json`).href).toBe(prefix);
});
