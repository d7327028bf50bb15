import type { ServerResponse } from 'node:http';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { Account, Hook } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(async () => {
  await stack.prepareMigrated({ OLESA_RETRY_INITIAL_MS: '500' });
  await Promise.all([stack.serve(), stack.serve()]);
});
afterAll(() => stack.stop());

const act = (account: Account, hook: Hook, action: string, body?: object, status = 200) =>
  bodyOf(status, account.api.post(`${hook.path}/${action}`, body));

const hold = (target: object) =>
  bodyOf(201, stack.platform.post('/v1/platform/holds', { reason: 'A complaint', ...target }));
const lift = ({ id }: any) => bodyOf(204, stack.platform.delete(`/v1/platform/holds/${id}`));

test('a pause keeps new events and retries at no cost, lets tests by, and ends with resume', async () => {
  const held: ServerResponse[] = [];
  const { account, hook } = await stack.customer((_, response) => held.push(response));
  await account.report();
  await hook.received(1);
  const paused = await act(account, hook, 'pause');
  expect(paused).toMatchObject({ status: 'active', paused_at: expect.any(String), paused_until: null });
  expect(await act(account, hook, 'pause')).toMatchObject({ paused_at: paused.paused_at });

  hook.server.respond = answering(204);
  held[0]!.writeHead(500).end();
  await hook.entry({ attempts: 1, waiting_for: 'resume' });
  await account.report();
  await act(account, hook, 'test', {}, 202);
  await hook.entry({ trigger: 'test', status: 'succeeded' });
  expect(await hook.journal('status=pending')).toMatchObject([
    { attempts: 0, waiting_for: 'resume' },
    { attempts: 1, waiting_for: 'resume' },
  ]);
  await eventually(async () =>
    expect((await stack.operator.get('/v1/platform/status')).body).toMatchObject({ due: 0, held: 2 }),
  );
  expect((await stack.operator.get('/metrics')).body).toContain('olesa_held{reason="resume"} 2');

  for (let n = 0; n < 2; n++) expect(await act(account, hook, 'resume')).toMatchObject({ paused_at: null });
  expect(await hook.holds(3, 'status=succeeded')).toMatchObject([1, 1, 2].map((attempts) => ({ attempts })));
  expect(hook.server.requests).toHaveLength(4);
});

test('a pause with an end lifts itself, and the audit log says so', async () => {
  const { account, hook } = await stack.customer();
  const until = new Date(Date.now() + 4_000);
  await act(account, hook, 'pause', { until });
  await account.report();
  expect((await hook.received(1))[0]!.at).toBeGreaterThanOrEqual(until.getTime());
  expect((await account.api.get(hook.path)).body).toMatchObject({ paused_at: null, paused_until: null });
  await eventually(async () =>
    expect((await account.api.get('/v1/audit-log')).body.data[0]).toMatchObject({
      action: 'receiver.resumed',
      actor: { type: 'service', id: null },
    }),
  );
});

test('max_per_minute spaces first attempts and retries alike, over two processes', async () => {
  const account = await stack.account();
  const server = await stack.endpoint((request, response) =>
    answering(server.requests.length <= 4 ? 500 : 204)(request, response),
  );
  const hook = await account.connect(server, { max_per_minute: 240 });
  const before = Date.now();
  await account.reportMany(12);
  await hook.entry({ waiting_for: 'rate_limit' });
  await hook.holds(12, 'status=succeeded');
  expect(server.requests).toHaveLength(16);
  server.requests.forEach(({ at }, n) => expect(at - before).toBeGreaterThanOrEqual(n * 250 - 25));
});

test('raising a limit takes effect on what already waits', async () => {
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), { max_per_minute: 1 });
  await account.reportMany(3);
  await hook.holds(1, 'status=succeeded');
  await bodyOf(200, account.api.call('PATCH', hook.path, { max_per_minute: null }));
  await hook.holds(3, 'status=succeeded');
});

test('max_concurrent bounds the sends under way', async () => {
  const held: ServerResponse[] = [];
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint((_, response) => held.push(response)), {
    max_concurrent: 2,
  });
  await account.reportMany(6);
  await hook.received(2);
  const other = await stack.customer();
  await other.account.report();
  await other.hook.entry({ status: 'succeeded' });
  expect(held).toHaveLength(2);

  hook.server.respond = answering(204);
  for (const response of held) response.writeHead(204).end();
  await hook.holds(6, 'status=succeeded');
});

test.each([
  ['an account', (account: Account) => ({ account_id: account.id })],
  ['a host above the receiver', () => ({ host: ' Example.TEST. ' })],
  ['everything', () => ({ all: true })],
])('a hold on %s stops tests too, covers later receivers, and outlasts resume', async (_, target) => {
  const account = await stack.account();
  const placed = await hold(target(account));
  const hook = await account.connect(await stack.endpoint());
  await account.report();
  await act(account, hook, 'test', {}, 202);
  expect(await act(account, hook, 'resume')).toMatchObject({ held: true });
  await eventually(async () =>
    expect((await stack.operator.get('/v1/platform/status')).body.held).toBeGreaterThanOrEqual(2),
  );
  expect(await hook.journal()).toMatchObject(Array(2).fill({ attempts: 0, waiting_for: 'hold' }));
  expect((await stack.operator.get('/v1/platform/holds')).body.data).toEqual([placed]);

  await lift(placed);
  await hook.holds(2, 'status=succeeded');
  expect((await account.api.get(hook.path)).body.held).toBe(false);
});

test('a hold covers no other account, and no host that only ends alike', async () => {
  const { account, hook } = await stack.customer();
  const holds = [await hold({ account_id: `${account.id}x` }), await hold({ host: 'ample.test' })];
  await account.report();
  await hook.entry({ status: 'succeeded' });
  await Promise.all(holds.map(lift));
});

test.each([
  ['PATCH', '', { max_per_minute: 0 }, 'max_per_minute'],
  ['PATCH', '', { max_per_minute: 60_001 }, 'max_per_minute'],
  ['PATCH', '', { description: 'x', max_concurrent: 33 }, 'max_concurrent'],
  ['PATCH', '', { max_concurrent: '2' }, 'max_concurrent'],
  ['PATCH', '', { auto_recover: 'yes' }, 'auto_recover'],
  ['PATCH', '', { event_types: ['receiver.failing'] }, 'event_types'],
  ['POST', '/pause', { until: '2020-01-01T00:00:00Z' }, 'until'],
  ['POST', '/pause', { untill: '2999-01-01T00:00:00Z' }, 'untill'],
])('%s %s with %j names the field and changes nothing', async (method, action, body, field) => {
  const { account, hook } = await stack.customer();
  const before = (await account.api.get(hook.path)).body;
  expect((await bodyOf(422, account.api.call(method, hook.path + action, body))).errors).toMatchObject([
    { field },
  ]);
  expect((await account.api.get(hook.path)).body).toEqual(before);
});

test.each([
  [{}, 'account_id'],
  [{ all: false }, 'account_id'],
  [{ all: true, host: 'example.test' }, 'account_id'],
  [{ host: 'https://example.test/a' }, 'host'],
  [{ host: '*.example.test' }, 'host'],
  [{ all: true, reason: ' ' }, 'reason'],
])('a hold of %j is refused', async (body, field) => {
  const { errors } = await bodyOf(422, stack.platform.post('/v1/platform/holds', { reason: 'r', ...body }));
  expect(errors[0]).toMatchObject({ field });
});

testInWorkflowMode("another account's receiver is unknown, and a disabled one refuses", async () => {
  const [{ account, hook }, stranger] = [await stack.customer(), await stack.account()];
  for (const action of ['pause', 'resume']) await act(stranger, hook, action, {}, 404);
  await bodyOf(404, stranger.api.get(`/v1/audit-log?receiver_id=${hook.id}`));
  await hook.disable();
  for (const action of ['pause', 'resume']) await act(account, hook, action, {}, 409);
});
