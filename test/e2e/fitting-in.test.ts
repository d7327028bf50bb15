import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { verifyWebhook } from '../../packages/receiver/src/index.js';
import { bodyOf } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { answering, Stack } from '../support/stack.js';

const stack = new Stack();

beforeAll(() => stack.start());
afterAll(() => stack.stop());

test('headers are sent with every POST, shown and stored nowhere, and not carried to another host', async () => {
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), {
    headers: { Authorization: ' Basic aHVzaA== ' },
  });
  await account.report();
  expect((await hook.received(1))[0]!.headers.authorization).toBe('Basic aHVzaA==');
  const shown = await bodyOf(200, account.api.call('PATCH', hook.path, { url: `${hook.server.url}/2` }));
  expect(shown.header_names).toEqual(['Authorization']);
  expect(JSON.stringify([shown, stack.logs(), await dumpOf(stack.env.DATABASE_URL!)])).not.toContain(
    'aHVzaA',
  );

  const { url, requests } = await stack.endpoint();
  expect((await bodyOf(422, account.api.call('PATCH', hook.path, { url }))).errors).toMatchObject([
    { field: 'headers' },
  ]);
  await bodyOf(200, account.api.call('PATCH', hook.path, { url, headers: {} }));
  await account.report();
  await hook.holds(2, 'status=succeeded');
  expect(requests[0]!.headers).not.toHaveProperty('authorization');
});

test('kinds narrow what is sent and what is recovered, and the look-up says so', async () => {
  const { account, hook: old } = await stack.customer(answering(500));
  const hook = await account.connect(await stack.endpoint(), { kinds: ['a "b"'] });
  const [, other] = [
    await account.report({ kind: 'a "b"' }),
    await account.report({ kind: 'A "b"', output: '\0' }),
  ];
  await hook.holds(1, 'status=succeeded');
  const [{ skipped }] = (await stack.operator.get(`/v1/platform/runs/${other.run_id}`)).body.data;
  expect(skipped).toEqual([{ receiver_id: hook.id, host: hook.server.name, reason: 'kind_filtered' }]);

  await old.disable();
  const next = await account.connect(await stack.endpoint(), { kinds: ['A "b"'] });
  await bodyOf(202, account.api.post(`${next.path}/recover`, { from_receiver_id: old.id }));
  expect(await next.journal()).toMatchObject([{ event_id: other.event_id }]);
});

test('requests under one Idempotency-Key act once, even when sent together', async () => {
  const [account, { url }] = [await stack.account(), await stack.endpoint()];
  const keyed = stack.as(account.key, { 'Idempotency-Key': 'one' });
  const replies = await Promise.all(
    [1, 2, 3, 4].map(() => bodyOf(201, keyed.post('/v1/webhooks', { url, description: 'a' }))),
  );
  expect(await bodyOf(201, keyed.post('/v1/webhooks', { description: 'a', url }))).toEqual(replies[0]);
  expect(replies).toEqual(Array(4).fill(replies[0]));
  expect((await account.api.get('/v1/webhooks')).body.data).toHaveLength(1);
  expect((await bodyOf(422, keyed.post('/v1/webhooks', { url }))).code).toBe('idempotency_key_reused');
  expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain(replies[0].secret);

  const stranger = stack.as((await stack.account()).key, { 'Idempotency-Key': 'one' });
  expect((await bodyOf(201, stranger.post('/v1/webhooks', { url, description: 'a' }))).id).not.toBe(
    replies[0].id,
  );
});

test('a rotation that is sent again keeps the deployed secret, and one whose reply cannot be stored is undone', async () => {
  const { account, hook } = await stack.customer();
  const rotate = () =>
    stack
      .as(account.key, { 'Idempotency-Key': 'rotation' })
      .post(`${hook.path}/rotate-secret`, { grace_seconds: 600 });
  await stack.sql(`ALTER TABLE stored_replies ADD CONSTRAINT broken CHECK (account_id <> '${account.id}')`);
  await bodyOf(500, rotate());
  await stack.sql('ALTER TABLE stored_replies DROP CONSTRAINT broken');
  const [first, again] = await Promise.all([bodyOf(200, rotate()), bodyOf(200, rotate())]);
  expect(again).toEqual(first);
  expect((await account.api.get(hook.path)).body.grace_ends_at).toBe(first.grace_ends_at);

  await account.report();
  const [request] = await hook.received(1);
  for (const secret of [hook.secret, first.secret])
    expect(verifyWebhook({ secret, ...request! }).type).toBe('agent.run.succeeded');
});

test('paging by cursor repeats and skips nothing while entries are added', async () => {
  const { account, hook } = await stack.customer();
  await bodyOf(200, account.api.post(`${hook.path}/pause`));
  await account.reportMany(7);
  const all = (await hook.journal()).map(({ id }) => id);
  const seen = [];
  for (let cursor: string | null = ''; cursor !== null; await account.report()) {
    const page: any = await bodyOf(200, account.api.get(`${hook.path}/deliveries?limit=3&cursor=${cursor}`));
    seen.push(...page.data.map(({ id }: any) => id));
    cursor = page.next_cursor;
  }
  expect(seen).toEqual(all);

  await account.connect(hook.server);
  const { next_cursor } = (await account.api.get('/v1/webhooks?limit=1')).body;
  expect((await account.api.get(`/v1/webhooks?cursor=${next_cursor}`)).body).toMatchObject({
    data: [{ id: hook.id }],
    next_cursor: null,
  });
  await bodyOf(422, account.api.get(`${hook.path}/deliveries?cursor=${next_cursor}`));
});

test('include_pending sends now what waits under a long Retry-After, and dry_run only counts', async () => {
  const { account, hook } = await stack.customer(answering(429, { 'Retry-After': '3600' }));
  await account.report();
  const waiting = await hook.entry({ attempts: 1, max_attempts: 6, waiting_for: 'retry' });
  hook.server.respond = answering(204);
  const recover = (status: number, body: object) =>
    bodyOf(status, account.api.post(`${hook.path}/recover`, body));
  expect(await recover(200, { dry_run: true })).toEqual({ deliveries: 0 });
  expect(await recover(200, { dry_run: true, include_pending: true })).toEqual({ deliveries: 1 });
  expect(await hook.journal()).toEqual([waiting]);

  expect(await recover(202, { include_pending: true })).toEqual({ deliveries: 1 });
  await hook.entry({ status: 'succeeded', redelivery_of: waiting.id });
  expect(await hook.journal('status=cancelled')).toMatchObject([{ id: waiting.id }]);
  expect(await hook.journal('undelivered=true')).toEqual([]);
});

test('the journal is filtered by period and by what recover would send', async () => {
  const { account, hook } = await stack.customer(answering(500));
  await account.report();
  const since = new Date(Date.now() + 1).toISOString();
  const { event_id } = await account.report();
  await hook.disable();
  expect(await hook.journal(`since=${since}`)).toMatchObject([{ event_id }]);
  expect(await hook.journal(`until=${since}&undelivered=true`)).toHaveLength(1);
  expect(await hook.journal('undelivered=true')).toHaveLength(2);
});

test('a link is what its reply says, and a read-only one changes nothing', async () => {
  const { account, hook } = await stack.customer();
  const open = (body: object | string) =>
    bodyOf(201, stack.platform.post(`/v1/platform/accounts/${account.id}/portal-sessions`, body));
  for (const body of ['null', '[]']) expect(await open(body)).toMatchObject({ read_only: false });
  const { url, expires_at, read_only } = await open({ read_only: true, expires_in: 60 });
  expect([read_only, Date.parse(expires_at) <= Date.now() + 60_000]).toEqual([true, true]);

  const link = stack.as(url.split('#token=')[1]);
  expect(await bodyOf(200, link.get('/v1/me'))).toEqual({
    account_id: account.id,
    credential: 'link',
    expires_at,
    read_only,
  });
  await bodyOf(403, link.delete(hook.path));
  await bodyOf(403, link.post(`${hook.path}/test`));
  expect((await account.api.get('/v1/me')).body).toMatchObject({ credential: 'api_key', expires_at: null });
});

test('include_succeeded repeats each event that was delivered in the period once, and again at a second call', async () => {
  const { account, hook } = await stack.customer();
  await account.report();
  await hook.entry({ status: 'succeeded' });
  const since = new Date(Date.now() + 1).toISOString();
  await bodyOf(202, account.api.post(`${hook.path}/test`));
  await account.reportMany(2);
  await hook.holds(4, 'status=succeeded');
  const recover = (status: number, body: object) =>
    bodyOf(status, account.api.post(`${hook.path}/recover`, { include_succeeded: true, ...body }));

  expect((await recover(422, {})).errors).toMatchObject([{ field: 'since' }]);
  expect(await recover(200, { since, dry_run: true, period_of: 'creation' })).toEqual({ deliveries: 2 });
  for (const total of [6, 8]) {
    expect(await recover(202, { since })).toEqual({ deliveries: 2 });
    await hook.holds(total, 'status=succeeded');
  }
});
