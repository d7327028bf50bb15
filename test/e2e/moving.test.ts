import { createHash, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf, reportFor } from '../support/api.js';
import { Stack } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(() => stack.start());
afterAll(() => stack.stop());

const importing = async (...receivers: unknown[]) =>
  (await bodyOf(200, stack.platform.post('/v1/platform/receivers/import', { receivers }))).results;

const item = (account_id: string, url: string, fields: object = {}) => ({
  account_id,
  id: randomUUID(),
  url,
  secret: 'whsec_deployed long ago! ',
  ...fields,
});

test('by the steps of "Moving existing receivers here", a deployed receiver verifies its first event unchanged', async () => {
  const [server, key] = [await stack.endpoint(), 'sk-live-from-before'];
  const hold = await bodyOf(
    201,
    stack.platform.post('/v1/platform/holds', { reason: 'Moving', account_id: 'acme' }),
  );
  const key_sha256 = createHash('sha256').update(key).digest('hex');
  const register = (account: string) =>
    stack.platform.post(`/v1/platform/accounts/${account}/api-keys`, { scopes: ['agents'], key_sha256 });
  const registered = await bodyOf(201, register('acme'));
  expect(registered).not.toHaveProperty('key');
  expect(await bodyOf(201, register('acme'))).toEqual(registered);
  await bodyOf(409, register('other'));

  const old = item('acme', server.url, { created_at: '2024-01-01T00:00:00Z' });
  expect(await importing(old)).toMatchObject([{ id: old.id, created_at: '2024-01-01T00:00:00+00:00' }]);
  const overlap = reportFor('acme', { finished_at: new Date(Date.now() - 60_000) });
  expect(await bodyOf(202, stack.platform.post('/v1/platform/runs', overlap))).toMatchObject({
    deliveries: 1,
  });
  await bodyOf(204, stack.platform.delete(`/v1/platform/holds/${hold.id}`));

  await eventually(() => expect(server.requests).toHaveLength(1));
  expect(await isSignedWith(old.secret, server.requests[0]!)).toBe(true);
  expect(server.requests[0]!.headers).not.toHaveProperty('webhook-signature');
  expect((await stack.as(key).get('/v1/audit-log')).body.data).toMatchObject([
    { action: 'hold.lifted' },
    { action: 'receiver.imported', receiver_id: old.id },
    { action: 'hold.placed' },
  ]);
});

test('an import that is repeated undoes no rotation and revives nothing', async () => {
  const [account, server] = [await stack.account(), await stack.endpoint()];
  const [rotated, disabled] = [item(account.id, server.url), item(account.id, server.url)];
  await importing(rotated, disabled);
  const { secret } = await bodyOf(200, account.api.post(`/v1/webhooks/${rotated.id}/rotate-secret`));
  await bodyOf(204, account.api.delete(`/v1/webhooks/${disabled.id}`));
  expect(await importing(rotated, disabled)).toMatchObject([{ status: 'active' }, { status: 'disabled' }]);
  await stack.sql('DELETE FROM receivers WHERE id = $1', [disabled.id]);
  expect(await importing(disabled)).toMatchObject([{ error: { code: 'receiver_disabled' } }]);

  await account.report();
  await eventually(() => expect(server.requests).toHaveLength(1));
  expect(await isSignedWith(secret, server.requests[0]!)).toBe(true);
  expect(server.requests[0]!.headers).toHaveProperty('webhook-signature');
});

test('each item of an import fails alone', async () => {
  const { url } = await stack.endpoint();
  const good = Array.from({ length: 20 }, () => item('full', url));
  const bad = [
    item('full', url),
    { ...good[0], account_id: 'thief' },
    item('a', url, { secret: 'whsec_short' }),
    item('a', 'hooks.example.test'),
    item('a', url, { event_type: [] }),
    null,
  ];
  const results = await importing(...good, good[0], ...bad);
  expect(results.slice(0, 21).map(({ id }: any) => id)).toEqual([...good, good[0]!].map(({ id }) => id));
  expect(results.slice(21).map(({ error }: any) => error.errors?.[0].field ?? error.code)).toEqual([
    'receiver_limit_reached',
    'already_exists',
    'secret',
    'url',
    'event_type',
    'body',
  ]);
  expect(await importing()).toEqual([]);
});

test('a key given in the clear is refused, not ignored', async () => {
  const reply = stack.platform.post('/v1/platform/accounts/a/api-keys', {
    scopes: ['agents'],
    key: 'sk-old',
  });
  expect((await bodyOf(422, reply)).errors).toMatchObject([{ field: 'key' }]);
});

test('an import that differs is a conflict until it says overwrite, and never undoes what the customer did', async () => {
  const overwriting = async (receiver: object) =>
    (
      await bodyOf(
        200,
        stack.platform.post('/v1/platform/receivers/import', { receivers: [receiver], overwrite: true }),
      )
    ).results[0];
  const [account, first, second] = [await stack.account(), await stack.endpoint(), await stack.endpoint()];
  const mistyped = item(account.id, first.url, { headers: { 'X-Token': 'a' } });
  const corrected = { ...mistyped, secret: 'whsec_the one that is deployed' };
  const moved = { ...corrected, url: second.url };
  const conflict = { error: { code: 'import_conflict' } };
  expect(await importing(mistyped, mistyped, corrected)).toMatchObject([
    { url: first.url },
    { url: first.url },
    conflict,
  ]);
  expect(await importing(corrected, { ...mistyped, url: second.url })).toMatchObject([conflict, conflict]);

  expect(await overwriting({ ...moved, headers: undefined })).toMatchObject({
    error: { errors: [{ field: 'headers' }] },
  });
  expect(await overwriting(corrected)).not.toHaveProperty('kept');
  expect(await overwriting(moved)).toMatchObject({ url: second.url, header_names: ['X-Token'] });
  await account.report();
  await eventually(async () => expect(await isSignedWith(corrected.secret, second.requests[0]!)).toBe(true));

  for (const change of [
    (path: string) => account.api.post(`${path}/rotate-secret`),
    (path: string) => account.api.call('PATCH', path, { url: `${first.url}/2` }),
    (path: string) => account.api.delete(path),
  ]) {
    const own = item(account.id, first.url);
    await importing(own);
    await change(`/v1/webhooks/${own.id}`);
    const stands = await bodyOf(200, account.api.get(`/v1/webhooks/${own.id}`));
    expect(await overwriting({ ...own, url: second.url })).toEqual({ ...stands, kept: true });
    expect(await importing(own)).toEqual([{ ...stands, kept: true }]);
  }
});

test('a dry run of an import gives the results of the real one, and stores nothing', async () => {
  const [account, { url }] = [await stack.account(), await stack.endpoint()];
  const item = {
    account_id: account.id,
    id: randomUUID(),
    url,
    secret: `whsec_${'a'.repeat(32)}`,
    created_at: '2026-01-01T00:00:00Z',
  };
  const receivers = [item, { ...item, url: `${url}/other` }, { ...item, id: 'bad' }];
  const importing = (options: object) =>
    bodyOf(
      200,
      stack.platform.call(
        'POST',
        '/v1/platform/receivers/import',
        { receivers, ...options },
        { 'Idempotency-Key': randomUUID() },
      ),
    );
  const stored = async () => [
    (await account.api.get('/v1/webhooks')).body.data,
    (await account.api.get('/v1/audit-log')).body.data,
  ];

  const rehearsed = await importing({ dry_run: true });
  expect(await stored()).toEqual([[], []]);
  expect(await importing({})).toEqual(rehearsed);
  const before = await stored();
  expect((await importing({ dry_run: true, overwrite: true })).results[1].url).toBe(`${url}/other`);
  expect(await stored()).toEqual(before);
});
