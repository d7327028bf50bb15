import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import type { Account, Hook } from '../support/account.js';
import { bodyOf, reportFor } from '../support/api.js';
import { type RawReply, sendRaw } from '../support/raw-request.js';
import { Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';

const stack = new Stack();
const temporal = new Temporal();

beforeAll(() => stack.start());
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

function send(accountId: string, method: string, path: string, body?: object): Promise<RawReply> {
  const headers = {
    Authorization: `Bearer ${stack.platformToken}`,
    'X-Olesa-Account-Id': accountId,
    'Content-Type': 'application/json',
  };
  return sendRaw(stack.service.url, method, path, headers, body && JSON.stringify(body));
}

const fieldsIn = ({ body }: Pick<RawReply, 'body'>): string[] =>
  body.errors?.map(({ field }: any) => field) ?? [];

describe('every route under /v1', () => {
  let account: Account;
  let hook: Hook;
  let routes: { id: string; method: string; path: string }[];

  /** What each route that needs a body would act on. */
  const goodBodies = (): Record<string, object> => ({
    connectReceiver: { url: hook.server.url },
    updateReceiver: { description: 'Changed' },
    reportRun: reportFor(account.id),
    reportRuns: { runs: [reportFor(account.id)] },
    importReceivers: {
      receivers: [
        { account_id: account.id, id: randomUUID(), url: hook.server.url, secret: `whsec_${'a'.repeat(32)}` },
      ],
    },
    declareEventType: { description: { en: 'A', ru: 'А' }, example: {} },
    reportEvent: { account_id: account.id, type: 'a.b', key: 'k', data: {} },
    createApiKey: { scopes: ['agents'] },
    placeHold: { reason: 'A test', account_id: account.id },
    recoverAllReceivers: { since: '2026-01-01T00:00:00Z' },
  });

  const state = (): Promise<unknown> =>
    Promise.all([
      stack.sql('SELECT id, revoked_at FROM api_keys ORDER BY 1'),
      stack.sql('SELECT FROM events WHERE body IS NULL'),
      ...['receivers', 'events', 'deliveries', 'holds', 'portal_sessions', 'audit_log', 'event_types'].map(
        (table) => stack.sql(`SELECT count(*) FROM ${table}`),
      ),
    ]);

  beforeAll(async () => {
    ({ account, hook } = await stack.customer());
    const { run_id, event_id } = await account.report();
    const delivery = await hook.entry({ status: 'succeeded' });
    const keys = await bodyOf(200, stack.platform.get(`/v1/platform/accounts/${account.id}/api-keys`));
    const hold = await bodyOf(
      201,
      stack.platform.post('/v1/platform/holds', { reason: 'A', account_id: 'b' }),
    );
    const ids: Record<string, string> = {
      accounts: account.id,
      'api-keys': keys.data[0].id,
      deliveries: delivery.id,
      events: event_id,
      'event-types': 'a.b',
      holds: hold.id,
      runs: run_id,
    };

    const { paths } = await bodyOf(200, stack.as().get('/openapi.json'));
    routes = Object.entries<object>(paths)
      .filter(([template]) => template.startsWith('/v1/'))
      .flatMap(([template, operations]) =>
        Object.entries(operations).map(([method, { operationId }]) => ({
          id: operationId,
          method: method.toUpperCase(),
          path: template.replace(/([\w-]+)\/\{\w+\}/g, (_, kind) => `${kind}/${ids[kind] ?? hook.id}`),
        })),
      );
    expect(routes.length).toBeGreaterThan(30);
    expect(routes.map(({ id }) => id)).toEqual(expect.arrayContaining(Object.keys(goodBodies())));
  });

  test.each(['surprise', 'constructor'])('refuses the query parameter %s, and does nothing', async (name) => {
    const before = await state();
    const lenient: string[] = [];
    for (const { id, method, path } of routes) {
      const reply = await send(account.id, method, `${path}?${name}=true`, goodBodies()[id]);
      if (reply.status !== 422 || !fieldsIn(reply).includes(name)) lenient.push(id);
    }
    expect(lenient).toEqual([]);
    expect(await state()).toEqual(before);
  });

  test.each(['surprise', 'constructor'])(
    'refuses the body field %s, except in a report, and does nothing',
    async (name) => {
      const before = await state();
      const lenient: string[] = [];
      for (const { id, method, path } of routes.filter((route) => route.id !== 'reportRun')) {
        const reply = await send(account.id, method, path, { ...goodBodies()[id], [name]: true });
        if (reply.status !== 422 || !fieldsIn(reply).includes(name)) lenient.push(id);
      }
      expect(lenient).toEqual([]);
      expect(await state()).toEqual(before);
    },
  );

  test('answers HEAD as it does GET', async () => {
    expect((await send(account.id, 'HEAD', '/v1/webhooks?limit=1')).status).toBe(200);
    expect((await send(account.id, 'HEAD', '/v1/me?surprise=1')).status).toBe(422);
  });
});

test('an unknown parameter is refused also where its Idempotency-Key has a stored reply', async () => {
  const { account, hook } = await stack.customer();
  const recover = (query: string) =>
    account.api.call('POST', `${hook.path}/recover${query}`, {}, { 'Idempotency-Key': 'once' });
  await bodyOf(202, recover(''));
  expect(fieldsIn(await recover('?dry_run=true'))).toEqual(['dry_run']);
});

test('a key that was meant to expire is not issued', async () => {
  const path = '/v1/platform/accounts/expiring/api-keys';
  const reply = await stack.platform.post(path, { scopes: ['agents'], expires_at: '2030-01-01T00:00:00Z' });
  expect(fieldsIn(reply)).toEqual(['expires_at']);
  expect((await stack.platform.get(path)).body.data).toEqual([]);
});

test('the probes and the pages take any query', async () => {
  for (const path of ['/healthz', '/docs', '/console', '/settings/webhooks'])
    await bodyOf(200, stack.as().get(`${path}?t=1`));
});

describe('paths', () => {
  test("no bad id of a key erases its account, nor does the account's own path with a slash", async () => {
    const account = await stack.account();
    const path = `/v1/platform/accounts/${account.id}`;
    const revocations = ['..', '%2e%2e', '../', '..//', '..?', '.', '', '/'].map(
      (id) => `${path}/api-keys/${id}`,
    );
    const normalised = revocations
      .map((each) => new URL(each, stack.service.url))
      .map((url) => url.pathname + url.search);
    for (const each of [...revocations, ...normalised, `${path}/`, `${path}/?`, `${path}/#`, `${path}//`]) {
      for (const prefix of ['', '/', stack.service.url]) {
        const { status } = await send(account.id, 'DELETE', prefix + each);
        expect(`${status} ${prefix}${each}`).toMatch(/^40[045] /);
      }
    }
    expect((await bodyOf(404, stack.platform.delete(`${path}/`))).detail).toContain('ends in a slash');
    await bodyOf(200, account.api.get('/v1/me'));

    expect((await send(account.id, 'DELETE', `/${path}`)).status).toBe(204);
    await bodyOf(401, account.api.get('/v1/me'));
  });

  test('an empty account id does not make the next word the account', async () => {
    const account = await stack.account('api-keys');
    expect((await send(account.id, 'DELETE', '/v1/platform/accounts//api-keys')).status).toBe(404);
    await bodyOf(200, account.api.get('/v1/me'));
  });

  test('elsewhere a slash at the end, or a second at the start, changes nothing', async () => {
    const { account, hook } = await stack.customer();
    for (const path of ['/v1/webhooks/', '//v1/webhooks', '//v1/webhooks/?limit=1']) {
      expect((await send(account.id, 'GET', path)).body.data).toMatchObject([{ id: hook.id }]);
    }
    const keys = `/v1/platform/accounts/${account.id}/api-keys/`;
    await bodyOf(200, account.api.post(`${hook.path}/pause/`));
    await bodyOf(204, account.api.delete(`${hook.path}/`));
    await bodyOf(204, stack.platform.delete(`${keys}${(await stack.platform.get(keys)).body.data[0].id}/`));
  });

  test.each([
    ['PUT', `/v1/webhooks/${randomUUID()}`, 'DELETE, GET, HEAD, PATCH'],
    ['GET', `//v1/webhooks/${randomUUID()}/pause/?a=1`, 'POST'],
    ['DELETE', '/v1/webhooks/', 'GET, HEAD, POST'],
    ['OPTIONS', '/v1/me', 'GET, HEAD'],
    ['POST', '/healthz', 'GET, HEAD'],
  ])('%s %s gets 405', async (method, path, allow) => {
    expect(await send('a', method, path, {})).toMatchObject({
      status: 405,
      headers: { allow },
      body: { code: 'method_not_allowed', detail: expect.stringContaining(method) },
    });
  });

  test('a path that no method has gets 404', async () => {
    for (const path of ['/v1/nothing', '/v1/webhooks//pause']) {
      expect((await send('a', 'PUT', path, {})).status).toBe(404);
    }
  });
});

test.each([
  ['finishedAt', new Date().toISOString(), 'finished_at'],
  ['costs', '0.01', 'cost'],
])('a report with %s is refused alone, in a batch and by signal', async (name, value, meant) => {
  const account = await stack.account();
  const report = reportFor(account.id, { [name]: value });
  const detail = `${name}: Name this field "${meant}".`;

  expect(await bodyOf(422, stack.platform.post('/v1/platform/runs', report))).toMatchObject({ detail });
  const runs = [report, reportFor(account.id, { trace: 'dropped' })];
  expect((await bodyOf(200, stack.platform.post('/v1/platform/runs/batch', { runs }))).results).toMatchObject(
    [{ error: { status: 422, detail } }, { duplicate: false }],
  );
  const completion = await temporal.client.workflow.signalWithStart('RunCompletion', {
    taskQueue: stack.env.OLESA_TASK_QUEUE!,
    workflowId: randomUUID(),
    signal: 'runCompleted',
    signalArgs: [report],
  });
  await expect(completion.result()).rejects.toMatchObject({
    cause: { type: 'invalid_report', message: detail },
  });
  await bodyOf(404, account.api.get(`/v1/runs/${report.run_id}`));
});
