import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Api, bodyOf, type Reply, reportFor } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { Stack } from '../support/stack.js';

// The guard is on, as in production. The name does not resolve, so nothing can be dialled.
const stack = new Stack();
const url = 'https://hooks.example.test/a';

beforeAll(() => stack.start({ OLESA_UNSAFE_ALLOW_LOOPBACK: undefined }));
afterAll(() => stack.stop());

function expectProblem(reply: Reply, status: number, code: string, field?: string) {
  expect(reply.body).toMatchObject({ status, code, title: expect.any(String), detail: expect.any(String) });
  expect(reply.status).toBe(status);
  expect(reply.headers.get('content-type')).toBe('application/problem+json');
  if (field) expect(reply.body.errors).toMatchObject([{ field, message: expect.any(String) }]);
}

describe('receivers', () => {
  test('the secret is shown once, and one URL may be connected twice', async () => {
    const { api } = await stack.account();
    const { secret, ...first } = await bodyOf(
      201,
      api.post('/v1/webhooks', { url: ' HTTPS://Hooks.Example.TEST:443/a\n' }),
    );
    const second = await bodyOf(201, api.post('/v1/webhooks', { url }));

    expect(secret).toMatch(/^whsec_[A-Za-z0-9+/]{43}=$/);
    expect(second.secret).not.toBe(secret);
    expect(first).toMatchObject({ url, status: 'active', disabled_at: null });
    expect((await api.get(`/v1/webhooks/${first.id}`)).body).toEqual(first);
    const hints = JSON.stringify((await api.get('/v1/webhooks')).body).match(/whsec_[^"]*/g);
    expect(hints).toEqual([second.secret.slice(0, 10), secret.slice(0, 10)]);
  });

  test('lists are paged newest first, and hide disabled receivers unless asked', async () => {
    const { api } = await stack.account();
    const ids: string[] = [];
    for (let n = 0; n < 3; n++) ids.unshift((await api.post('/v1/webhooks', { url })).body.id);
    for (let n = 0; n < 2; n++) await bodyOf(204, api.delete(`/v1/webhooks/${ids[1]}`));
    const list = async (query: string) => {
      const page = await bodyOf(200, api.get(`/v1/webhooks?${query}`));
      return { ...page, data: page.data.map((receiver: any) => receiver.id) };
    };

    expect(await list('')).toEqual({
      data: [ids[0], ids[2]],
      limit: 50,
      offset: 0,
      has_more: false,
      next_cursor: null,
    });
    expect(await list('status=&limit=&offset=')).toEqual(await list(''));
    expect(await list('status=disabled')).toMatchObject({ data: [ids[1]] });
    expect(await list('status=all&limit=1&offset=1')).toEqual({
      next_cursor: expect.any(String),
      data: [ids[1]],
      limit: 1,
      offset: 1,
      has_more: true,
    });
    expect(await list('status=all&limit=3')).toMatchObject({ data: ids, has_more: false });
  });

  test('at most twenty are active, also under concurrent requests', async () => {
    const { api } = await stack.account();
    const replies = await Promise.all(Array.from({ length: 30 }, () => api.post('/v1/webhooks', { url })));
    const made = replies.filter(({ status }) => status === 201);
    expect(made).toHaveLength(20);
    for (const reply of replies)
      if (!made.includes(reply)) expectProblem(reply, 409, 'receiver_limit_reached');

    await api.delete(`/v1/webhooks/${made[0]!.body.id}`);
    expect((await api.post('/v1/webhooks', { url })).status).toBe(201);
  });

  test('the journal is filtered by status, event and run', async () => {
    const account = await stack.account();
    const { id } = (await account.api.post('/v1/webhooks', { url })).body;
    const [older, newer] = [await account.report(), await account.report()];
    const events = async (query: string) =>
      (await bodyOf(200, account.api.get(`/v1/webhooks/${id}/deliveries?${query}`))).data.map(
        (e: any) => e.event_id,
      );

    expect(await events('status=pending')).toEqual([newer.event_id, older.event_id]);
    expect(await events('status=failed')).toEqual([]);
    expect(await events(`event_id=${older.event_id}`)).toEqual([older.event_id]);
    expect(await events(`run_id=${newer.run_id.toUpperCase()}`)).toEqual([newer.event_id]);
    expect(await events(`run_id=${newer.run_id}&event_id=${older.event_id}`)).toEqual([]);
    expect(await events('limit=1&offset=1')).toEqual([older.event_id]);
  });
});

describe('access', () => {
  test('a missing or unknown key gets 401, and one without the scope 403', async () => {
    expectProblem(await stack.as().get('/v1/webhooks'), 401, 'unauthorized');
    expectProblem(await stack.as('olesa_key_none').post('/v1/webhooks', '{broken'), 401, 'unauthorized');
    expectProblem(
      await (await stack.account(undefined, ['billing'])).api.get('/v1/webhooks'),
      403,
      'forbidden',
    );
  });

  test('spaces around a scope are not part of it', async () => {
    await bodyOf(200, (await stack.account(undefined, [' agents '])).api.get('/v1/webhooks'));
  });

  test('a receiver belongs to the account, and outlives the key that made it', async () => {
    const first = await stack.account();
    const { id } = (await first.api.post('/v1/webhooks', { url })).body;
    const second = await stack.account(first.id);
    const keys = `/v1/platform/accounts/${first.id}/api-keys`;
    const listed = await bodyOf(200, stack.platform.get(keys));
    expect(JSON.stringify(listed)).not.toContain(first.key);

    await bodyOf(204, stack.platform.delete(`${keys}/${listed.data[1].id}`));
    expectProblem(await first.api.get('/v1/webhooks'), 401, 'unauthorized');
    expect((await second.api.get('/v1/webhooks')).body.data).toMatchObject([{ id }]);
    expect(await first.report()).toMatchObject({ deliveries: 1 });
    expectProblem(
      await stack.platform.delete(`/v1/platform/accounts/x/api-keys/${listed.data[0].id}`),
      404,
      'not_found',
    );
  });

  test("another account's id looks exactly like an unknown or malformed one", async () => {
    const [owner, other] = [await stack.account('Case'), await stack.account('case')];
    const { id } = (await owner.api.post('/v1/webhooks', { url })).body;
    const { run_id } = await owner.report();
    for (const [method, path, theirs] of [
      ['GET', '/v1/webhooks/*', id],
      ['DELETE', '/v1/webhooks/*', id],
      ['GET', '/v1/webhooks/*/deliveries', id],
      ['GET', '/v1/runs/*', run_id],
    ]) {
      const ids = [theirs, randomUUID(), 'nonsense', '%00', 'x'.repeat(500)];
      const replies = await Promise.all(ids.map((each) => other.api.call(method, path.replace('*', each))));
      expectProblem(replies[0]!, 404, 'not_found');
      for (const reply of replies) expect(reply.body).toEqual(replies[0]!.body);
    }
    expect((await owner.api.get(`/v1/webhooks/${id}`)).body.status).toBe('active');
  });

  test('the platform acts for the account it names; beside an API key that header means nothing', async () => {
    const [owner, other] = [await stack.account(), await stack.account()];
    const header = { 'X-Olesa-Account-Id': owner.id };
    const { id } = await bodyOf(201, stack.as(stack.platformToken, header).post('/v1/webhooks', { url }));

    expect((await owner.api.get('/v1/webhooks')).body.data).toMatchObject([{ id }]);
    expect((await stack.as(other.key, header).get('/v1/webhooks')).body.data).toEqual([]);
    expectProblem(await stack.platform.get('/v1/webhooks'), 400, 'account_required');
    const malformed = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': 'a b' });
    expectProblem(await malformed.get('/v1/webhooks'), 422, 'validation_failed', 'X-Olesa-Account-Id');
  });

  test("a link to the settings page opens one account's routes, for an hour", async () => {
    const [owner, other] = [await stack.account(), await stack.account()];
    const { id } = (await other.api.post('/v1/webhooks', { url })).body;
    const sessions = `/v1/platform/accounts/${owner.id}/portal-sessions`;
    const link = await bodyOf(201, stack.platform.post(sessions));
    const [page, token] = link.url.split('#token=');
    const portal = stack.as(token, { 'X-Olesa-Account-Id': other.id });

    expect(page).toBe(`${stack.service.url}/settings/webhooks`);
    expect((await fetch(`${page}/`)).headers.get('content-security-policy')).toMatch(
      /^default-src 'none'.*frame-ancestors 'self'$/,
    );
    expect(Math.round((Date.parse(link.expires_at) - Date.now()) / 600_000)).toBe(6);
    expect((await portal.get('/v1/webhooks')).body.data).toEqual([]);
    expectProblem(await portal.get(`/v1/webhooks/${id}/stats`), 404, 'not_found');
    expectProblem(await portal.post(sessions), 401, 'unauthorized');
    expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain(token);
    await stack.platform.delete(`/v1/platform/accounts/${owner.id}`);
    expectProblem(await portal.get('/v1/webhooks'), 401, 'unauthorized');
  });

  test("neither an API key nor the operator's token reports a run", async () => {
    const { id, api } = await stack.account();
    expectProblem(await api.post('/v1/platform/runs', reportFor(id)), 401, 'unauthorized');
    expectProblem(await stack.operator.post('/v1/platform/runs', reportFor(id)), 403, 'forbidden');
    expectProblem(
      await stack.as(stack.operatorToken, { 'X-Olesa-Account-Id': id }).get('/v1/webhooks'),
      403,
      'forbidden',
    );
  });

  test("the 1,201st request in a minute gets 429, and only that account's", async () => {
    const busy = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': 'busy' });
    for (let n = 0; n < 24; n++) {
      await Promise.all(Array.from({ length: 50 }, () => bodyOf(404, busy.get('/v1/webhooks/none'))));
    }
    const refused = await busy.get('/v1/webhooks');
    expectProblem(refused, 429, 'rate_limited');
    expect(Number(refused.headers.get('retry-after'))).toBeGreaterThan(0);
    expect((await (await stack.account()).api.get('/v1/webhooks')).status).toBe(200);
  });
});

describe('bad input is refused by name, and stores nothing', () => {
  const customer = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': 'bad-input' });
  const report = (fields: object) => stack.platform.post('/v1/platform/runs', reportFor('bad-input', fields));
  const connect = (body: unknown) => customer.post('/v1/webhooks', body);

  test.each<[string, string, () => Promise<Reply>]>([
    ['no scheme', 'url', () => connect({ url: 'hooks.example.test/a' })],
    ['http', 'url', () => connect({ url: 'http://hooks.example.test/a' })],
    ['loopback', 'url', () => connect({ url: 'https://127.1/' })],
    ['a name for loopback', 'url', () => connect({ url: 'https://inside.example.test/' })],
    ['no URL', 'url', () => connect({})],
    ['an unknown field', 'events', () => connect({ url, events: [] })],
    ['a list', 'body', () => connect([])],
    ['no body', 'body', () => connect(undefined)],
    ['deep nesting', 'url', () => connect(`{"url":${'['.repeat(199)}${']'.repeat(199)}}`)],
    ['too large a page', 'limit', () => customer.get('/v1/webhooks?limit=201')],
    ['a repeated parameter', 'limit', () => customer.get('/v1/webhooks?limit=1&limit=2')],
    ['too large an offset', 'offset', () => customer.get('/v1/webhooks?offset=1e30')],
    ['NUL in a parameter', 'status', () => customer.get('/v1/webhooks?status=%00')],
    ['a mistyped parameter', 'stauts', () => customer.get('/v1/webhooks?stauts=all')],
    ['NUL in kind', 'kind', () => report({ kind: 'a\u0000' })],
    ['NUL in account_id', 'account_id', () => report({ account_id: 'a\u0000' })],
    ['a numeric cost', 'cost', () => report({ cost: 0.1 })],
    [
      'NUL in the path',
      'account_id',
      () => stack.platform.post('/v1/platform/accounts/a%00/api-keys', { scopes: [] }),
    ],
    [
      'NUL in a scope',
      'scopes.0',
      () => stack.platform.post('/v1/platform/accounts/a/api-keys', { scopes: ['\0'] }),
    ],
  ])('%s', async (_, field, send) => {
    stack.dns.set('inside.example.test', ['127.0.0.1']);
    expectProblem(await send(), 422, 'validation_failed', field);
  });

  test('a body that is broken, of another type or too large', async () => {
    expectProblem(await connect('{"url":'), 400, 'invalid_json');
    expectProblem(await connect(Buffer.from('{"url":"\xff"}', 'latin1')), 400, 'invalid_json');
    for (const type of ['text/plain', 'application/x-www-form-urlencoded']) {
      const reply = await customer.call('POST', '/v1/webhooks', { url }, { 'Content-Type': type });
      expectProblem(reply, 415, 'unsupported_media_type');
    }
    expectProblem(await connect({ url: 'x'.repeat(64 * 1024) }), 413, 'body_too_large');
    expectProblem(await report({ output: 'x'.repeat(16 * 1024 * 1024) }), 413, 'body_too_large');
    expectProblem(await customer.get('/v1/webhooks/%zz'), 400, 'bad_request');
    expectProblem(await customer.get(`/v1/webhooks?x=${'x'.repeat(17_000)}`), 431, 'headers_too_large');
    expectProblem(await customer.get('/v1/nothing'), 404, 'not_found');
    expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain('bad-input');
  });
});

test('health, OpenAPI and the docs need no key', async () => {
  const anyone = stack.as();
  expect((await anyone.get('/healthz')).status).toBe(200);
  expect(await bodyOf(200, anyone.get('/readyz'))).toMatchObject({ postgres: 'up', temporal: 'up' });
  expect(await bodyOf(200, anyone.get('/docs'))).toContain('swagger-ui');
  const [asset] = /assets\/[^"]+/.exec(await bodyOf(200, anyone.get('/settings/webhooks')))!;
  for (const path of ['/docs/swagger-ui.css', `/settings/${asset}`]) await bodyOf(200, anyone.get(path));

  const { paths, components } = await bodyOf(200, anyone.get('/openapi.json'));
  const { post, get } = paths['/v1/webhooks'];
  expect(post.requestBody.content['application/json'].schema.$ref).toBe('#/components/schemas/NewReceiver');
  expect(components.schemas.NewReceiver.required).toEqual(['url']);
  expect(components.schemas.ConnectedReceiver.properties).toHaveProperty('secret');
  expect(get.parameters).toContainEqual(
    expect.objectContaining({ name: 'limit', in: 'query', required: false }),
  );
  expect(paths['/v1/webhooks/{id}'].get.parameters).toContainEqual(
    expect.objectContaining({ name: 'id', in: 'path' }),
  );
  expect(components.schemas.Problem.properties.code.enum).toContain('status_conflict');
  // Each reply in these tests is held to that document.
  expect(Api.checkFor).toBeDefined();
});
