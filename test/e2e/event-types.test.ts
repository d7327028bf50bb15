import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf, reportFor } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { snippet } from '../support/docs.js';
import { Program } from '../support/process.js';
import { answering, Stack } from '../support/stack.js';
import { eventIn, isSignedWith } from '../support/verify.js';

const stack = new Stack();
const DECLARATION = { description: { en: 'Low', ru: 'Мало' }, example: { balance: '1.00' } };

const declare = (name: string, body: object = DECLARATION) =>
  stack.platform.call('PUT', `/v1/platform/event-types/${name}`, body);
const send = (account_id: string, fields: object = {}) =>
  stack.platform.post('/v1/platform/events', {
    account_id,
    type: 'credit.low',
    key: randomUUID(),
    data: {},
    ...fields,
  });
const fieldsIn = async (reply: Promise<any>) =>
  (await bodyOf(422, reply)).errors.map(({ field }: any) => field);

beforeAll(async () => {
  await stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1' });
  await bodyOf(200, declare('credit.low'));
});
afterAll(() => stack.stop());

test("by the docs' commands, a type is declared, subscribed to and delivered", async () => {
  const [account, server] = [await stack.account('demo'), await stack.endpoint()];
  const paste = (marker: string) =>
    new Program('sh', ['-ec', snippet('events.md', marker)], {
      OLESA: stack.service.url,
      TOKEN: stack.platformToken,
    }).exited;
  await paste('-X PUT');
  const hook = await account.connect(server, { event_types: ['balance.low'] });
  await paste('/v1/platform/events');
  const [request] = await hook.received(1);
  expect([eventIn(request).type, await isSignedWith(hook.secret, request!)]).toEqual(['balance.low', true]);
});

test('only a receiver that names the type gets it, whatever its kinds, with its data as it came, and once for a key', async () => {
  const { account, hook: plain } = await stack.customer();
  const hook = await account.connect(await stack.endpoint(), {
    event_types: ['credit.low'],
    kinds: ['other'],
  });
  const data = JSON.parse('{"text": "a\\u0000😀\\\\ud83d", "__proto__": {"n": [9007199254740991, 0.1]}}');
  const created_at = `${new Date(Date.now() + 2_000).toISOString().slice(0, 19)}+00:00`;
  const { event_id: id, ...first } = await bodyOf(202, send(account.id, { key: 'k', data, created_at }));
  expect(first).toEqual({ deliveries: 1, duplicate: false });
  expect(await bodyOf(202, send(account.id, { key: 'k', data }))).toEqual({
    event_id: id,
    deliveries: 0,
    duplicate: true,
  });

  await hook.entry({ status: 'succeeded', event_type: 'credit.low', run_id: null });
  expect(hook.server.requests.map(({ body }) => String(body))).toEqual([
    JSON.stringify({ id, type: 'credit.low', created_at, data }),
  ]);
  expect(await plain.journal()).toEqual([]);
});

const sendText = (accountId: string, key: string, data: string) =>
  stack.platform.post(
    '/v1/platform/events',
    `{"account_id":"${accountId}","type":"credit.low","key":"${key}","data":${data}}`,
  );

const textAt = async (token: string, path: string) =>
  (await fetch(stack.service.url + path, { headers: { Authorization: `Bearer ${token}` } })).text();

test('numbers and the order of keys are kept in a POST, the feed, the list of types and a test', async () => {
  const data =
    '{"amount":1.234567890123456789,"weight":12.0,"id":123456789012345678901,"by_year":{"2027":1E400,"2026":-0}}';
  const spaced = data.replaceAll(',', ',\r\n\t');
  await bodyOf(200, declare('order.paid', `{"description":{"en":"a","ru":"a"},"example":${spaced}}` as any));
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), { event_types: ['credit.low', 'order.paid'] });
  await bodyOf(202, sendText(account.id, 'k', spaced));
  await bodyOf(202, account.api.post(`${hook.path}/test`, { event_type: 'order.paid' }));

  const texts = [
    ...(await hook.received(2)).map(({ body }) => String(body)),
    await textAt(account.key, '/v1/events?types=credit.low'),
    await textAt(account.key, '/v1/event-types'),
  ];
  for (const text of texts) expect(text).toContain(`:${data}`);
});

test('a key again is a duplicate with the same data by value, and a conflict with any other, until its erasure', async () => {
  const { id } = await stack.account();
  const again = async (data: string) => (await sendText(id, 'k', data)).body;
  const { event_id } = await again('{"a":12,"b":[1.234567890123456789]}');
  expect(await again('{"b":[1234567890123456789e-18],"\\u0061":12.0}')).toMatchObject({ duplicate: true });
  for (const other of ['{"a":12,"b":[1.234567890123456788]}', '{"a":"12","b":[1.234567890123456789]}', '[]'])
    expect(await again(other)).toMatchObject({ status: 409, code: 'event_conflict' });
  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${id}/events/${event_id}`));
  expect(await again('{"other":1}')).toMatchObject({ duplicate: true });

  const racing = await Promise.all([1, 2, 3].map((n) => sendText(id, 'raced', `{"n":${n}}`)));
  expect(racing.map(({ status }) => status).sort()).toEqual([202, 409, 409]);
});

test('a repeated key is named, and malformed JSON is placed', async () => {
  expect(await fieldsIn(sendText('a', 'k', '{"list":[{"tag":"a","tag":"b"}]}'))).toEqual(['data.list.0.tag']);
  expect((await bodyOf(400, sendText('a', 'k', '\n  {"score":NaN}'))).detail).toContain('line 2, column 12');
});

test("Go's null and PHP's empty list are taken in every field that is optional, or an object", async () => {
  const account = await stack.account();
  const fields = { headers: [], event_types: null, auto_recover: null };
  const hook = await account.connect(await stack.endpoint(), fields);
  await bodyOf(200, account.api.call('PATCH', hook.path, { ...fields, url: null }));
  await bodyOf(202, account.api.post(`${hook.path}/recover`, { since: null, dry_run: null }));
  await bodyOf(
    201,
    stack.platform.post(`/v1/platform/accounts/${account.id}/portal-sessions`, { read_only: null }),
  );
  const item = {
    ...fields,
    account_id: randomUUID(),
    id: randomUUID(),
    url: hook.server.url,
    secret: hook.secret,
  };
  const imported = await bodyOf(
    200,
    stack.platform.post('/v1/platform/receivers/import', { receivers: [item], overwrite: null }),
  );
  expect(imported.results).toMatchObject([{ id: item.id }]);
  expect(
    await fieldsIn(account.api.post('/v1/webhooks', { url: null, event_types: [], unknown: null })),
  ).toEqual(['url', 'event_types', 'unknown']);

  const reportWith = (metadata: string) =>
    JSON.stringify(reportFor(account.id)).replace(/}$/, `,"webhook_metadata":${metadata}}`);
  const runs = ['[]', '{"2":"b","gone":null,"1":"a"}', '{"a":"1","a":"2"}'].map(reportWith);
  const { results } = await bodyOf(
    200,
    stack.platform.post('/v1/platform/runs/batch', `{"runs":[${runs.join()}]}`),
  );
  expect(results[2].error.errors).toMatchObject([{ field: 'webhook_metadata.a' }]);
  const sent = (await hook.received(2)).map(({ body }) => /"metadata":(.*)}}$/.exec(String(body))![1]);
  expect(sent.sort()).toEqual(['{"2":"b","1":"a"}', '{}']);
});

test('a deleted type takes no new event or subscription, and what is stored stays deliverable', async () => {
  await bodyOf(200, declare('plan.ended'));
  const [account, event_types] = [await stack.account(), ['plan.ended']];
  const hook = await account.connect(await stack.endpoint(answering(500)), { event_types });
  const event = { type: 'plan.ended', key: 'k' };
  await bodyOf(202, send(account.id, event));
  await hook.entry({ status: 'failed' });
  for (let n = 0; n < 2; n++) await bodyOf(204, stack.platform.delete('/v1/platform/event-types/plan.ended'));

  expect(await fieldsIn(send(account.id, { type: 'plan.ended' }))).toEqual(['type']);
  expect(await bodyOf(202, send(account.id, event))).toMatchObject({ duplicate: true });
  expect(await fieldsIn(account.api.post('/v1/webhooks', { url: hook.server.url, event_types }))).toEqual([
    'event_types',
  ]);
  await bodyOf(200, account.api.call('PATCH', hook.path, { event_types: [...event_types, 'credit.low'] }));
  hook.server.respond = answering(204);
  expect(await bodyOf(202, account.api.post(`${hook.path}/recover`))).toEqual({ deliveries: 1 });
  await hook.entry({ status: 'succeeded' });
});

test('bad input gets 422 that names its field, and stores nothing', async () => {
  const id = randomUUID();
  const refusals = {
    type: { type: 'agent.run.failed' },
    key: { key: 'k'.repeat(257) },
    data: { data: { text: 'x'.repeat(200 * 1024) } },
    created_at: { created_at: '0001-01-01T00:00:00Z' },
  };
  for (const [field, fields] of Object.entries(refusals))
    expect(await fieldsIn(send(id, fields))).toEqual([field]);
  for (const data of [[1], null, undefined, 'text'])
    expect(await fieldsIn(send(id, { data }))).toEqual(['data']);
  for (const name of [
    'low',
    'Balance.Low',
    'a..b',
    `a.${'b'.repeat(127)}`,
    'agent.run.failed',
    'receiver.x',
    'webhook.x',
  ])
    expect(await fieldsIn(declare(name))).toEqual(['name']);
  const tooMany = Object.fromEntries(Array.from({ length: 21 }, (_, n) => [n, '']));
  for (const webhook_metadata of [{ n: 1 }, tooMany, { n: 'я'.repeat(2_048) }, 'text'])
    expect(
      await fieldsIn(stack.platform.post('/v1/platform/runs', reportFor(id, { webhook_metadata }))),
    ).toEqual(['webhook_metadata']);
  expect(await dumpOf(stack.env.DATABASE_URL!)).not.toContain(id);
});

test("a report's webhook_metadata comes last in its data, and its dropped fields are named", async () => {
  const { account, hook } = await stack.customer();
  const sent = {
    webhook_metadata: { agent: 'a\0😀\ud83d' },
    metadata: { private: 'hush' },
    result: 'hush',
    error: 'hush',
  };
  expect(await account.report(sent)).toMatchObject({ ignored_fields: ['metadata', 'result'] });
  expect(String((await hook.received(1))[0]!.body)).toMatch(
    /"cost":"0","metadata":\{"agent":"a\\u0000😀\uFFFD"\}\}\}$/,
  );

  const runs = [reportFor(account.id, { error: 'hush' }), reportFor(account.id, { agent_id: 1 })];
  const { results } = await bodyOf(200, stack.platform.post('/v1/platform/runs/batch', { runs }));
  expect(results.map(({ ignored_fields }: any) => ignored_fields)).toEqual([undefined, ['agent_id']]);
  expect(String((await hook.received(3))[2]!.body)).not.toContain('metadata');
});

test('the feed has declared types only for those who ask, and can begin at a time', async () => {
  const account = await stack.account();
  const read = (query: string) => bodyOf(200, account.api.get(`/v1/events?${query}`));
  const typesIn = async (query: string) => (await read(query)).data.map(({ type }: any) => type);
  await account.report({ status: 'failed' });
  const since = new Date(Date.now() + 1).toISOString();
  await bodyOf(202, send(account.id));
  await account.report();
  await bodyOf(202, send(account.id));

  expect(await typesIn('')).toEqual(['agent.run.failed', 'agent.run.succeeded']);
  expect(await typesIn('types=credit.low,%20agent.run.failed')).toEqual([
    'agent.run.failed',
    'credit.low',
    'credit.low',
  ]);
  expect(await typesIn(`types=all&since=${since}`)).toEqual([
    'credit.low',
    'agent.run.succeeded',
    'credit.low',
  ]);
  const { next_cursor, has_more } = await read('');
  expect([has_more, await typesIn(`types=all&after=${next_cursor}`)]).toEqual([false, []]);
  expect(await fieldsIn(account.api.get(`/v1/events?after=now&since=${since}`))).toEqual(['since']);
});

test('a test of a declared type has its example, and one of a notice its advice, and both say that they are tests', async () => {
  const { account, hook } = await stack.customer();
  await bodyOf(202, account.api.post(`${hook.path}/test`, { event_type: 'credit.low' }));
  expect(String((await hook.received(1))[0]!.body)).toMatch(/"data":\{"balance":"1.00"\},"test":true\}$/);
  expect(await fieldsIn(account.api.post(`${hook.path}/test`, { event_type: 'receiver.failing' }))).toEqual([
    'event_type',
  ]);

  const own = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': '_platform' });
  const { id } = await bodyOf(201, own.post('/v1/webhooks', { url: hook.server.url }));
  await bodyOf(202, own.post(`/v1/webhooks/${id}/test`, { event_type: 'receiver.failing' }));
  expect(eventIn((await hook.received(2))[1])).toMatchObject({
    data: { advice: { en: expect.any(String) } },
    test: true,
  });

  const failing = await account.connect(await stack.endpoint(answering(410)), { description: 'CRM' });
  await hook.disable();
  await account.report();
  expect(eventIn((await hook.received(3))[2]).data).toMatchObject({
    receiver_id: failing.id,
    description: 'CRM',
    http_status: 410,
    advice: {
      en: 'Your server has no such path. Correct the path in the URL.',
      ru: expect.stringContaining('нет такого пути'),
    },
  });
});

test('the list has the three run types first, and 200 more at most, even when declared at once', async () => {
  const replies = await Promise.all(Array.from({ length: 205 }, (_, n) => declare(`aa.n${n}`)));
  const { data } = await bodyOf(200, (await stack.account()).api.get('/v1/event-types'));
  expect([data.length, new Set(replies.map(({ status }) => status))]).toEqual([203, new Set([200, 422])]);
  expect(data.slice(0, 4).map(({ name }: any) => name.slice(0, 4))).toEqual(['agen', 'agen', 'agen', 'aa.n']);
  await bodyOf(200, declare('credit.low'));
});
