import { randomBytes } from 'node:crypto';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { testInWorkflowMode } from '../support/modes.js';
import { TcpProxy } from '../support/tcp-proxy.js';
import { Stack } from '../support/stack.js';

let stack: Stack;
beforeEach(async () => {
  stack = await new Stack().prepareMigrated();
});
afterEach(() => stack.stop());

test("a secret that a process cannot decrypt waits for one that can, and delays nobody else's", async () => {
  await stack.serve();
  const other = await stack.customer();
  const withNewKey = {
    OLESA_ENCRYPTION_KEYS: `${randomBytes(32).toString('base64')},${stack.env.OLESA_ENCRYPTION_KEYS}`,
  };
  await stack.serve('api', withNewKey);
  const { account, hook } = await stack.customer();
  await account.reportMany(5);
  await hook.entry({ status: 'pending', attempts: 0, waiting_for: 'service' });
  await other.account.report();
  await other.hook.entry({ status: 'succeeded' });

  await stack.serve('worker', withNewKey);
  expect(await hook.holds(5, 'status=succeeded')).toMatchObject(
    Array(5).fill({ attempts: 1, waiting_for: null }),
  );
  expect(hook.server.requests).toHaveLength(5);
  expect(stack.logs().find(({ level }) => level === 'error').err.message).toMatch(/OLESA_ENCRYPTION_KEYS/);
});

testInWorkflowMode(
  'a worker that loses its database hands its workflows over, with an outcome that it could not record',
  async () => {
    const url = new URL(stack.env.DATABASE_URL!);
    const proxy = new TcpProxy(Number(url.port));
    url.port = String(await proxy.listen());
    await stack.serve('api');
    const cutOff = await stack.serve('worker', { DATABASE_URL: url.href });
    const { account, hook } = await stack.customer((_, response) => {
      proxy.refuse();
      response.writeHead(204).end();
    });
    await account.report();
    await hook.received(1);
    await account.reportMany(4);
    await cutOff.printed(/takes no work/);

    const healthy = await stack.serve('worker');
    expect(await hook.holds(5, 'status=succeeded')).toMatchObject(Array(5).fill({ attempts: 1 }));
    expect(hook.server.requests).toHaveLength(5);

    await healthy.stop();
    hook.server.respond = (_, response) => response.writeHead(204).end();
    proxy.mend();
    await account.report();
    await hook.holds(6, 'status=succeeded');
    await cutOff.stop();
    await proxy.close();
  },
);

test('a fault after the POST does not send it again', async () => {
  await stack.serve();
  const { account, hook } = await stack.customer();
  await stack.sql('ALTER TABLE attempts ADD CONSTRAINT broken CHECK (false)');
  await account.report();
  await stack.service.printed(/("activity":"writeJournal"[^]*){3}|first attempt is held up/);
  await stack.sql('ALTER TABLE attempts DROP CONSTRAINT broken');
  await hook.entry({ status: 'succeeded', attempts: 1 });
  expect(hook.server.requests).toHaveLength(1);
});
