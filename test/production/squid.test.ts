import { afterEach, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { type Peer, startSquid, startTinyproxy } from '../support/peers.js';
import { Stack } from '../support/stack.js';

/** Outside what squid allows. */
const DENIED = '127.0.1.1';

let stack: Stack;
const peers: Peer[] = [];
afterEach(() => Promise.all([stack, ...peers.splice(0)].map((each) => each.stop())));

async function startBehindSquid(parent?: Peer): Promise<void> {
  const squid = await startSquid(parent?.port);
  peers.push(squid);
  await (stack = new Stack()).start({ OLESA_EGRESS_PROXY: `http://127.0.0.1:${squid.port}` });
}

test('an address that squid denies is passed over, and the journal says when it was the only one', async () => {
  await startBehindSquid();
  const { account, hook } = await stack.customer();
  stack.dns.set(hook.server.name, [DENIED, '127.0.0.1']);
  await account.report();
  await hook.entry({ status: 'succeeded', attempts: 1 });

  stack.dns.set(hook.server.name, [DENIED]);
  await account.report();
  const { id } = await hook.entry({ attempts: 1, error: 'address_blocked' });
  const { attempt_log } = await bodyOf(200, account.api.get(`${hook.path}/deliveries/${id}`));
  expect(attempt_log).toMatchObject([{ hint: 'blocked_by_proxy' }]);
});

test("while squid's parent is down, no attempt is spent and no receiver is blamed", async () => {
  const parent = await startTinyproxy();
  await startBehindSquid(parent);
  for (const host of ['127.0.0.11', '127.0.0.12']) {
    const { account, hook } = await stack.customer(undefined, { host });
    await account.report();
    await hook.entry({ status: 'succeeded' });
  }

  await parent.stop();
  const { account, hook } = await stack.customer();
  await account.report();
  await hook.entry({ attempts: 0, waiting_for: 'service' });
  peers.push(await startTinyproxy(parent.port));
  await hook.entry({ status: 'succeeded', attempts: 1 }, 80_000);
  expect((await bodyOf(200, account.api.get(hook.path))).last_failure_at).toBeNull();
}, 150_000);
