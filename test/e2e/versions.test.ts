import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';

const stack = new Stack();

beforeAll(() => stack.start());
afterAll(() => stack.stop());

test('of two changes under one version one is made, and health changes no version', async () => {
  const { account, hook } = await stack.customer(answering(500));
  const read = () => bodyOf(200, account.api.get(hook.path));
  const patch = (description: string, tag: string) =>
    account.api.call('PATCH', hook.path, { description }, { 'If-Match': tag });
  const { version } = await read();
  await account.report();
  await hook.entry({ attempts: 1 });

  const replies = await Promise.all([
    patch('a', `"${version}"`),
    account.api.call('POST', `${hook.path}/rotate-secret`, {}, { 'If-Match': `${version}` }),
  ]);
  expect(replies.map(({ status }) => status).sort()).toEqual([200, 412]);
  await bodyOf(200, patch('b', `"99", W/"${(await read()).version}"`));
  await bodyOf(200, patch('c', '*'));
  await bodyOf(422, patch('d', '"latest"'));
  expect(await read()).toMatchObject({ description: 'c', version: Number(version) + 3 });
});

test('each secret has its hint, and keep_previous leaves the one in grace', async () => {
  const { account, hook } = await stack.customer();
  const rotate = (status: number, body: object) =>
    bodyOf(status, account.api.post(`${hook.path}/rotate-secret`, body));
  const lost = await rotate(200, { grace_seconds: 600 });
  await rotate(422, { grace_seconds: 60, keep_previous: true });
  const { secret, grace_ends_at } = await rotate(200, { keep_previous: true });
  expect(grace_ends_at).toBe(lost.grace_ends_at);
  expect((await account.api.get(hook.path)).body).toMatchObject({
    secret_hint: secret.slice(0, 10),
    previous_secret_hint: hook.secret.slice(0, 10),
  });
  await hook.disable();
  expect((await account.api.get(hook.path)).body).toMatchObject({
    secret_hint: null,
    previous_secret_hint: null,
  });

  const short = {
    account_id: account.id,
    id: randomUUID(),
    url: hook.server.url,
    secret: 'whsec_0123456789abcdef',
  };
  const { results } = await bodyOf(
    200,
    stack.platform.post('/v1/platform/receivers/import', { receivers: [short] }),
  );
  expect(results).toMatchObject([{ secret_hint: 'whsec_01' }]);
});

test('the audit log names keys and links, an attempt its host, and the feed has tests for those who ask', async () => {
  const { account, hook } = await stack.customer();
  const make = (what: string, body: object) =>
    bodyOf(201, stack.platform.post(`/v1/platform/accounts/${account.id}/${what}`, body));
  const [{ key }, { url }] = [
    await make('api-keys', { scopes: ['agents'], name: 'CI' }),
    await make('portal-sessions', { actor_name: 'Desk' }),
  ];
  const waiting = bodyOf(200, account.api.get('/v1/events?tests=true&wait=25'));
  const { id, event_id } = await bodyOf(202, account.api.post(`${hook.path}/test`));
  expect([(await waiting).data[0].id, (await account.api.get('/v1/events')).body.data]).toEqual([
    event_id,
    [],
  ]);
  await hook.entry({ status: 'succeeded' });

  await stack.as(key).call('PATCH', hook.path, { url: (await stack.endpoint()).url });
  await stack.as(url.split('#token=')[1]).delete(hook.path);
  expect((await account.api.get('/v1/audit-log')).body.data.map(({ actor }: any) => actor.name)).toEqual([
    'Desk',
    'CI',
    null,
  ]);
  expect((await account.api.get(`${hook.path}/deliveries/${id}`)).body.attempt_log).toMatchObject([
    { host: hook.server.name },
  ]);
});
