import { createHash, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Keyring } from '../../src/crypto/keyring.js';
import { type Api, bodyOf, reportFor } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(() => stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1' }));
afterAll(() => stack.stop());

const under = (key: string, api: Api, path: string, body?: unknown) =>
  api.call('POST', path, body, { 'Idempotency-Key': key });

test('of two imports at once under one key, the one that is refused stores nothing', async () => {
  const { url } = await stack.endpoint();
  for (let round = 0; round < 10; round++) {
    const [key, account_id] = [randomUUID(), randomUUID()];
    const items = [0, 1].map(() => ({ account_id, id: randomUUID(), url, secret: `whsec_${randomUUID()}` }));
    const replies = await Promise.all(
      items.map((item) => under(key, stack.platform, '/v1/platform/receivers/import', { receivers: [item] })),
    );
    const statuses = replies.map(({ status }) => status);
    expect(statuses.toSorted()).toEqual([200, 422]);
    expect(await stack.sql('SELECT id FROM receivers WHERE account_id = $1', [account_id])).toEqual([
      { id: items[statuses.indexOf(200)]!.id },
    ]);
  }
});

test('twin recoveries get the same true count, and one that is refused for its key sends nothing', async () => {
  const since = new Date().toISOString();
  const [one, other] = [await stack.customer(answering(500)), await stack.customer(answering(500))];
  for (const { account, hook } of [one, other]) {
    await account.reportMany(5);
    await hook.holds(5, 'status=failed');
  }
  const recover = (account_id: string) =>
    under('twins', stack.platform, '/v1/platform/recover', { since, account_id });
  const twins = await Promise.all([1, 2, 3].map(() => bodyOf(202, recover(one.account.id))));
  expect(twins).toEqual(Array(3).fill({ deliveries: 5, receivers: 1 }));
  await bodyOf(422, recover(other.account.id));
  expect([(await one.hook.journal()).length, (await other.hook.journal()).length]).toEqual([10, 5]);
});

test('a quoted key is the same key, a refusal frees it, and a report ignores it', async () => {
  const [account, { url }] = [await stack.account(), await stack.endpoint()];
  await bodyOf(422, under('k', account.api, '/v1/webhooks', { url: 'nonsense' }));
  const first = await bodyOf(201, under('"k"', account.api, '/v1/webhooks', { url }));
  expect(await bodyOf(201, under('k', account.api, '/v1/webhooks', { url }))).toEqual(first);
  for (const report of [reportFor(account.id), reportFor(account.id)]) {
    expect(await bodyOf(202, under('k', stack.platform, '/v1/platform/runs', report))).toMatchObject({
      duplicate: false,
    });
  }
});

test("a key is the account's under any credential, but not a read-only link's or another account's", async () => {
  const [account, other, { url }] = [await stack.account(), await stack.account(), await stack.endpoint()];
  async function link(read_only: boolean) {
    const path = `/v1/platform/accounts/${account.id}/portal-sessions`;
    const session = await bodyOf(201, stack.platform.post(path, { read_only }));
    return stack.as(/[\w-]+$/.exec(session.url)![0]);
  }
  const connect = (api: Api) => under('renewed', api, '/v1/webhooks', { url });
  const first = await bodyOf(201, connect(await link(false)));
  for (const api of [await link(false), account.api]) expect(await bodyOf(201, connect(api))).toEqual(first);
  await bodyOf(403, connect(await link(true)));
  expect((await bodyOf(201, connect(other.api))).id).not.toBe(first.id);
});

test('a reply that 0.3.0 stored is found until it expires', async () => {
  const [account, { url }] = [await stack.account(), await stack.endpoint()];
  const hashOf = (...parts: unknown[]) => createHash('sha256').update(JSON.stringify(parts)).digest('hex');
  const connect = () => under('old', account.api, '/v1/webhooks', { url });
  const first = await bodyOf(201, connect());
  const key = hashOf(account.key, account.id, 'old');
  const exchange = { request: hashOf('/v1/webhooks', {}, { url }), status: 201, reply: first };
  await stack.sql('UPDATE stored_replies SET key = $2, sealed_reply = $3 WHERE account_id = $1', [
    account.id,
    key,
    new Keyring([Buffer.from(stack.env.OLESA_ENCRYPTION_KEYS!, 'base64')]).seal(
      JSON.stringify(exchange),
      key,
    ),
  ]);
  expect(await bodyOf(201, connect())).toEqual(first);
  await stack.sql('UPDATE stored_replies SET expires_at = now() WHERE key = $1', [key]);
  expect((await bodyOf(201, connect())).id).not.toBe(first.id);
});

test('a stored reply ends with its receiver and with its account, and a repeat does nothing', async () => {
  const [account, { url }] = [await stack.account(), await stack.endpoint()];
  const acting = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': account.id });
  const item = { account_id: account.id, id: randomUUID(), url, secret: `whsec_${randomUUID()}` };
  const connect = () => under('connect', acting, '/v1/webhooks', { url });
  const importing = () =>
    under('import', stack.platform, '/v1/platform/receivers/import', { receivers: [item] });
  const issue = () =>
    under('issue', stack.platform, `/v1/platform/accounts/${account.id}/api-keys`, { scopes: [] });
  const hold = () =>
    under('hold', stack.platform, '/v1/platform/holds', { account_id: account.id, reason: 'Why' });
  const sealed = async () =>
    (await stack.sql('SELECT FROM stored_replies WHERE sealed_reply IS NOT NULL')).length;

  const before = await sealed();
  const { id } = await bodyOf(201, connect());
  await Promise.all([bodyOf(200, importing()), bodyOf(201, issue()), bodyOf(201, hold())]);
  await bodyOf(204, acting.delete(`/v1/webhooks/${id}`));
  expect([(await bodyOf(409, connect())).code, await sealed()]).toEqual(['receiver_disabled', before + 3]);
  await bodyOf(200, importing());

  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${account.id}`));
  for (const repeat of [connect, importing, issue, hold])
    expect((await bodyOf(410, repeat())).code).toBe('account_erased');
  expect(await sealed()).toBe(before);
  expect((await bodyOf(200, acting.get('/v1/webhooks?status=all'))).data).toEqual([]);
});

test('a key whose process was killed at work is taken over, and the change is made once', async () => {
  const [account, server] = [await stack.account(), await stack.endpoint()];
  const connect = () => under('killed', account.api, '/v1/webhooks', { url: server.url });
  stack.dns.set(server.name, 'silent');
  const lost = connect().catch(() => 'lost');
  await eventually(() => expect(stack.dns.queries.map(({ name }) => name)).toContain(server.name));
  await stack.service.stop();
  expect(await lost).toBe('lost');

  stack.dns.set(server.name, ['127.0.0.1']);
  await stack.serve();
  const { id } = await bodyOf(201, connect());
  expect((await bodyOf(200, account.api.get('/v1/webhooks'))).data).toMatchObject([{ id }]);
});
