import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Hook } from '../support/account.js';
import { bodyOf, reportFor } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { eventIn, isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
const own = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': '_platform' });
let notices: Hook;

beforeAll(async () => {
  await stack.start({ OLESA_RETRY_INITIAL_MS: '50', OLESA_RETRY_MAX_ATTEMPTS: '3' });
  const server = await stack.endpoint();
  const { id, secret } = await bodyOf(201, own.post('/v1/webhooks', { url: server.url }));
  notices = new Hook(id, secret, server, own);
});
afterAll(() => stack.stop());

const toldOf = (hook: Hook): any[] =>
  notices.server.requests.map(eventIn).filter(({ data }: any) => data.receiver_id === hook.id);

const look = async (path: string) => (await bodyOf(200, stack.operator.get(`/v1/platform/${path}`))).data;

test('the platform is told of a failing receiver, which gets what it missed with no new event', async () => {
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(answering(503)), { auto_recover: true });
  await account.reportMany(3);
  await eventually(() => expect(toldOf(hook)).toHaveLength(2));
  await eventually(async () =>
    expect((await hook.journal('status=failed')).length).toBeGreaterThanOrEqual(3),
  );
  hook.server.respond = answering(204);

  expect(await hook.holds(3, 'status=succeeded')).toMatchObject(Array(3).fill({ trigger: 'auto' }));
  await eventually(() => expect(toldOf(hook)).toHaveLength(3));
  expect(toldOf(hook).find(({ type }) => type === 'receiver.failing')).toEqual({
    id: expect.any(String),
    type: 'receiver.failing',
    created_at: expect.any(String),
    data: {
      account_id: account.id,
      receiver_id: hook.id,
      host: hook.server.name,
      description: null,
      failing_since: expect.any(String),
      error: 'http_status',
      http_status: 503,
      hint: 'server_error',
      advice: { en: expect.stringContaining('Look in its log'), ru: expect.stringContaining('его логи') },
      undelivered: expect.any(Number),
    },
  });
  expect(toldOf(hook)[2].type).toBe('receiver.recovered');
  expect(await isSignedWith(notices.secret, notices.server.requests[0]!)).toBe(true);

  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${account.id}`));
  expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain(account.id);
});

testInWorkflowMode(
  'only the platform token acts as _platform, and no run, key or link is made for it',
  async () => {
    await bodyOf(422, stack.platform.post('/v1/platform/runs', reportFor('_platform')));
    await bodyOf(
      422,
      stack.platform.post('/v1/platform/accounts/_platform/api-keys', { scopes: ['agents'] }),
    );
    await bodyOf(422, stack.platform.post('/v1/platform/accounts/_platform/portal-sessions'));
    const header = { 'X-Olesa-Account-Id': '_platform' };
    await bodyOf(403, stack.as(stack.operatorToken, header).get(notices.path));
    await bodyOf(404, stack.as((await stack.account()).key, header).get(notices.path));
  },
);

test('an operator finds receivers and runs, and sees no path, query or report', async () => {
  const account = await stack.account();
  const [failing, paused] = [await stack.endpoint(answering(404)), await stack.endpoint()];
  const [bad, idle] = [
    await account.connect(failing, { url: `${failing.url}?token=hush` }),
    await account.connect(paused),
  ];
  await bodyOf(200, account.api.post(`${idle.path}/pause`));
  const runs = [await account.report({ output: 'hush' }), await account.report()];
  await bad.holds(2, 'status=failed');
  await bodyOf(202, account.api.post(`${bad.path}/test`));

  const mine = `receivers?account_id=${account.id}`;
  expect(await look(`${mine}&failing=true`)).toMatchObject([
    { id: bad.id, host: failing.name, hint: 'path_not_found', held: false },
  ]);
  expect(await look(`${mine}&paused=true`)).toMatchObject([{ id: idle.id }]);
  expect(await look(`${mine}&paused=false&failing=false`)).toEqual([]);
  expect(await look(`receivers?host=${paused.name.toUpperCase()}`)).toMatchObject([{ id: idle.id }]);
  expect(await look(`${mine}&host=example.test`)).toHaveLength(2);

  const listed = await look(`runs?account_id=${account.id}&since=2020-01-01T00:00:00+03:00`);
  expect(listed).toMatchObject(runs.toReversed().map(({ run_id, event_id }) => ({ run_id, event_id })));
  expect(await look(`runs?account_id=${account.id}&until=2020-01-01T00:00:00Z`)).toEqual([]);
  expect(JSON.stringify([listed, await look(mine)])).not.toMatch(/hush|\/hook/);

  await bodyOf(403, stack.operator.post('/v1/platform/holds', { reason: 'r', all: true }));
  await bodyOf(403, stack.operator.post('/v1/platform/recover', { since: new Date() }));
});

test('the platform recovers everyone, after a dry run, and a repeat sends nothing', async () => {
  const since = new Date();
  const customers = [await stack.customer(answering(500)), await stack.customer(answering(301))];
  for (const { account } of customers) await account.reportMany(2);
  for (const { hook } of customers) {
    await hook.holds(2, 'status=failed');
    hook.server.respond = answering(204);
  }
  const recover = (body: object) =>
    bodyOf(202, stack.platform.post('/v1/platform/recover', { since, ...body }));

  expect(await recover({ dry_run: true })).toEqual({ deliveries: 4, receivers: 2 });
  expect(await recover({ dry_run: true, error: 'redirect' })).toEqual({ deliveries: 2, receivers: 1 });
  await bodyOf(422, stack.platform.post('/v1/platform/recover', { since, dryrun: true }));
  expect(await recover({ account_id: customers[0]!.account.id })).toEqual({ deliveries: 2, receivers: 1 });
  expect(await recover({})).toEqual({ deliveries: 2, receivers: 1 });
  expect(await recover({})).toEqual({ deliveries: 0, receivers: 0 });
  for (const { hook } of customers) await hook.holds(2, 'status=succeeded');
});

test('the audit log says who changed what, and never to what', async () => {
  const { account, hook } = await stack.customer();
  const { url } = await bodyOf(
    201,
    stack.platform.post(`/v1/platform/accounts/${account.id}/portal-sessions`),
  );
  const [link, platform] = [
    stack.as(url.split('#token=')[1]),
    stack.as(stack.platformToken, { 'X-Olesa-Account-Id': account.id }),
  ];
  await bodyOf(
    200,
    link.call('PATCH', hook.path, { url: hook.server.url, description: 'hush', max_concurrent: 1 }),
  );
  for (const action of ['rotate-secret', 'pause', 'pause', 'resume', 'recover'])
    await platform.post(`${hook.path}/${action}`);
  await hook.disable();
  await hook.disable();

  const { data } = await bodyOf(200, account.api.get(`/v1/audit-log?receiver_id=${hook.id}`));
  expect(data.reverse().map(({ action, actor, fields }: any) => [action, actor.type, fields.join()])).toEqual(
    [
      ['receiver.created', 'api_key', 'event_types,url'],
      ['receiver.updated', 'link', 'description,max_concurrent'],
      ['receiver.secret_rotated', 'platform', 'secret'],
      ['receiver.paused', 'platform', ''],
      ['receiver.resumed', 'platform', ''],
      ['receiver.disabled', 'api_key', ''],
    ],
  );
  const [key] = (await stack.platform.get(`/v1/platform/accounts/${account.id}/api-keys`)).body.data;
  expect(data[0].actor.id).toBe(key.id);
});
