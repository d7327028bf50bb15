import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventIn } from '../support/verify.js';
import { eventually } from '../support/wait.js';

let stack: Stack;
beforeEach(async () => {
  stack = await new Stack().prepareMigrated({ OLESA_RETRY_INITIAL_MS: '500', OLESA_SEND_TIMEOUT_MS: '1000' });
});
afterEach(() => stack.stop());

test('a receiver that hangs is told of though no delivery fails thrice, and its notice is found by its id', async () => {
  await stack.serve('all', { OLESA_RETRY_MAX_ATTEMPTS: '2' });
  const platform = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': '_platform' });
  const notices = await stack.endpoint();
  const { id } = await bodyOf(
    201,
    platform.post('/v1/webhooks', { url: notices.url, event_types: ['receiver.failing'] }),
  );
  const { account, hook } = await stack.customer(() => undefined);
  await account.reportMany(4);

  const [request] = await eventually(() => (expect(notices.requests).toHaveLength(1), notices.requests));
  expect(eventIn(request)).toMatchObject({
    type: 'receiver.failing',
    data: { receiver_id: hook.id, error: 'timeout' },
  });
  const found = await bodyOf(200, platform.get(`/v1/webhooks/${id}/deliveries?run_id=${hook.id}`));
  expect(found.data).toMatchObject([{ event_type: 'receiver.failing' }]);
});

testInWorkflowMode(
  'with split roles, a backlog that comes while our resolver is down starts no workflow',
  async () => {
    const temporal = new Temporal();
    await Promise.all([stack.serve('api'), stack.serve('worker')]);
    const { account, hook } = await stack.customer();
    for (let outage = 1; outage <= 2; outage++) {
      stack.dns.goDown('servfail');
      await account.report();
      await eventually(async () =>
        expect(await stack.sql('SELECT fault FROM processes WHERE is_sender')).toEqual([
          { fault: 'resolver' },
        ]),
      );
      await eventually(async () =>
        expect(await stack.sql(`SELECT FROM throttles WHERE throttle ? 'excused'`)).toHaveLength(1),
      );
      const events = await Promise.all(Array.from({ length: 20 }, () => account.report()));
      await eventually(async () =>
        expect((await stack.operator.get('/v1/platform/status')).body.oldest_due_seconds).toBeGreaterThan(2),
      );
      expect(await hook.journal('limit=20')).toMatchObject(
        Array(20).fill({ attempts: 0, waiting_for: 'service' }),
      );
      const started = await Promise.allSettled(
        events.map((event) => temporal.delivery(event, hook).describe()),
      );
      // One may have been tried after the receiver's cooldown.
      expect(started.filter(({ status }) => status === 'fulfilled').length).toBeLessThanOrEqual(1);

      stack.dns.comeBack();
      await hook.holds(21 * outage, 'status=succeeded');
    }
    await temporal.close();
  },
);

test('while no known host connects, no attempt is spent; once one does, a dead receiver is to blame', async () => {
  await stack.serve();
  const workingHosts = await Promise.all(
    ['127.0.0.2', '127.0.0.3'].map((host) => stack.customer(answering(204), { host })),
  );
  for (const { account, hook } of workingHosts) {
    await account.report();
    await hook.entry({ status: 'succeeded' });
  }
  const { account, hook } = await stack.customer();
  await Promise.all([hook, ...workingHosts.map((each) => each.hook)].map(({ server }) => server.close()));
  await account.report();
  await hook.entry({ attempts: 0, waiting_for: 'service' });
  await eventually(async () =>
    expect(await stack.sql('SELECT fault FROM processes WHERE is_sender')).toEqual([{ fault: 'way_out' }]),
  );
  expect((await account.api.get(hook.path)).body.failing_since).toBeNull();

  await stack.endpoint(answering(204), { host: '127.0.0.2', port: workingHosts[0]!.hook.server.port });
  await hook.entry({ error: 'connection_failed' });
});

test('while the latest customers are down together, another is sent to at once, and theirs are then their own failures', async () => {
  await stack.serve();
  const customers = await Promise.all(
    [2, 3, 4].map((n) => stack.customer(answering(204), { host: `127.0.0.${n}` })),
  );
  for (const { account, hook } of customers) {
    await account.report();
    await hook.entry({ status: 'succeeded' });
  }
  const healthy = await stack.customer();
  await Promise.all(customers.map(({ hook }) => hook.server.close()));
  for (const { account } of customers) await account.reportMany(3);
  const status = async () => (await stack.operator.get('/v1/platform/status')).body;
  await eventually(async () => expect((await status()).senders.without_way_out).toBe(1));
  await eventually(async () => expect((await status()).oldest_unsent_seconds).toBeGreaterThan(0));

  // With no end to their cooldowns, only a receiver that waits for none of them can end the doubt.
  await stack.sql(`UPDATE throttles SET throttle = jsonb_set(throttle, '{excused,cooldownUntil}', '1e15')`);
  await healthy.account.reportMany(5);
  await healthy.hook.holds(5, 'status=succeeded');
  await eventually(async () => expect((await status()).failing_receivers).toBe(3));
});

test('events that hang hold up no other event of their receiver, the second time too', async () => {
  await stack.serve('all', { OLESA_RETRY_INITIAL_MS: '3600000' });
  const { account, hook } = await stack.customer((request, response) => {
    if (eventIn(request).data.kind !== 'hangs') response.writeHead(204).end();
  });
  for (const round of [1, 2]) {
    await account.reportMany(20, { kind: 'hangs' });
    await eventually(async () =>
      expect(await stack.sql(`SELECT FROM attempts WHERE error = 'timeout'`)).toHaveLength(20 * round),
    );
    await stack.sql(`UPDATE throttles SET throttle = jsonb_set(throttle, '{streak,cooldownUntil}', '1e15')`);
    await account.report();
    await hook.holds(round, 'status=succeeded');
  }
});

testInWorkflowMode('a statement that is cut short is not called an outage', async () => {
  await stack.serve();
  const { account, hook } = await stack.customer();
  await stack.sql(`
    CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE query_canceled; END $$;
    CREATE TRIGGER cut BEFORE INSERT ON audit_log FOR EACH ROW EXECUTE FUNCTION cut()`);
  expect((await bodyOf(503, account.api.post(`${hook.path}/pause`))).code).toBe('overloaded');
});
