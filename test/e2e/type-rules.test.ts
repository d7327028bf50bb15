/** Prefixes, a type's schema, deprecation and accounts, and batches of declared events. */
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { Account } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { Stack } from '../support/stack.js';

const stack = new Stack();
beforeAll(() => stack.start());
afterAll(() => stack.stop());

const put = (name: string, fields: object = {}) =>
  stack.platform.call('PUT', `/v1/platform/event-types/${name}`, {
    description: { en: 'A' },
    example: {},
    ...fields,
  });
const declare = (name: string, fields?: object) => bodyOf(200, put(name, fields));
const eventOf = (account_id: string, type: string, fields: object = {}) => ({
  account_id,
  type,
  key: randomUUID(),
  data: {},
  ...fields,
});
const send = (event: object) => stack.platform.post('/v1/platform/events', event);
const fieldsIn = async (reply: Promise<any>) =>
  (await bodyOf(422, reply)).errors.map(({ field }: any) => field);
const dataOf = async (reply: Promise<any>) => (await bodyOf(200, reply)).data;
const listed = async (reply: Promise<any>, name: string) =>
  (await dataOf(reply)).find((type: any) => type.name === name);
const subscribe = async (account: Account, ...event_types: string[]) =>
  account.connect(await stack.endpoint(), { event_types });
const subscribersOf = async (type: string) =>
  (await dataOf(stack.platform.get(`/v1/platform/receivers?event_type=${type}`)))
    .map(({ id }: any) => id)
    .sort();

test('a prefix covers a type that is declared later, for a receiver and for a waiting reader', async () => {
  const account = await stack.account();
  const [hook, other] = [await subscribe(account, 'my_order.*'), await subscribe(account, 'myxorder.paid.*')];
  const waiting = dataOf(account.api.get('/v1/events?types=my_order.*&wait=25'));
  const types = ['myxorder.paid', 'my_orders.paid', 'my_order.paid', 'my_order.item.sent'];
  for (const type of types) {
    await declare(type);
    await bodyOf(202, send(eventOf(account.id, type)));
  }
  const typesIn = (events: any[]) => events.map(({ type }) => type);
  expect(typesIn(await waiting)[0]).toBe('my_order.paid');
  expect(typesIn(await dataOf(account.api.get('/v1/events?types=my_order.*,myxorder.paid')))).toEqual(
    types.toSpliced(1, 1),
  );
  expect([(await hook.journal()).length, await other.journal()]).toEqual([2, []]);
  expect(await dataOf(account.api.get(`${hook.path}/deliveries?event_type=my_order.paid`))).toMatchObject([
    { event_type: 'my_order.paid' },
  ]);
  expect([await subscribersOf('my_order.paid'), await subscribersOf('myxorder.paid')]).toEqual([
    [hook.id],
    [],
  ]);
});

test('a prefix that can never match for the account is refused', async () => {
  const [{ api }, { url }] = [await stack.account(), await stack.endpoint()];
  const own = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': '_platform' });
  for (const [caller, prefix, ofReceiver, ofFeed] of [
    [api, 'agent.*', 201, 200],
    [api, 'receiver.*', 422, 422],
    [api, 'webhook.*', 422, 200],
    [api, 'webhook.test.*', 422, 422],
    [api, 'order*', 422, 422],
    [own, 'receiver.*', 201, 200],
    [own, 'order.*', 422, 422],
  ] as const) {
    const replies = [
      await caller.post('/v1/webhooks', { url, event_types: [prefix] }),
      await caller.get(`/v1/events?types=${prefix}`),
    ];
    expect([prefix, ...replies.map(({ status }) => status)]).toEqual([prefix, ofReceiver, ofFeed]);
  }
});

test('the current schema binds the example and new events, but not repeats', async () => {
  const { id, api } = await stack.account();
  const schema = { $id: 'urn:shop:data', required: ['n'] };
  expect(await fieldsIn(put('cart.made', { schema: { type: 'text' } }))).toEqual(['schema.type']);
  expect(await fieldsIn(put('cart.made', { schema }))).toEqual(['example.n']);
  await declare('cart.made', { schema, example: { n: 1 } });
  await declare('cart.lost', { schema: { $id: schema.$id } });
  expect(await fieldsIn(put('cart.made'))).toEqual(['example.n']);
  expect((await listed(api.get('/v1/event-types'), 'cart.made')).schema).toEqual(schema);

  const event = eventOf(id, 'cart.made', { data: { n: 1 } });
  await bodyOf(202, send(event));
  await bodyOf(202, send(eventOf(id, 'cart.lost')));
  expect(await fieldsIn(send(eventOf(id, 'cart.made')))).toEqual(['data.n']);

  // This process learns nothing of the change, as if another process had made it.
  await stack.sql(`UPDATE event_types SET schema = '{"required":["m"]}' WHERE name = 'cart.made'`);
  expect(await fieldsIn(send({ ...event, key: 'new' }))).toEqual(['data.m']);
  expect(await bodyOf(202, send(event))).toMatchObject({ duplicate: true });
  await declare('cart.made', { schema: null });
  await bodyOf(202, send({ ...event, key: 'new' }));
});

test('a PUT keeps what it leaves out, and is audited only if it changes something', async () => {
  const [name, kept] = ['plan.set', { schema: { type: 'object' }, deprecated: true, accounts: ['b', 'a'] }];
  const entries = async () => (await stack.sql('SELECT FROM audit_log WHERE subject_id = $1', [name])).length;
  const whole = { name, description: { en: 'Я', ru: 'Я' }, example: {}, ...kept };
  expect(await declare(name, { ...kept, description: { ru: 'Я', en: null } })).toEqual(whole);
  expect(await declare(name, { description: whole.description, deprecated: null })).toEqual(whole);
  await declare(name, { description: { en: 'Я' }, accounts: ['a', 'b', 'a'] });
  expect([await entries(), await listed(stack.platform.get('/v1/platform/event-types'), name)]).toEqual([
    1,
    whole,
  ]);

  const cleared = { schema: null, deprecated: false, accounts: null };
  expect([await declare(name, cleared), await entries()]).toMatchObject([cleared, 2]);
  expect(await fieldsIn(put(name, { description: {} }))).toEqual(['description']);
  expect(await fieldsIn(put(name, { accounts: Array.from({ length: 1_001 }, (_, n) => `a${n}`) }))).toEqual([
    'accounts',
  ]);
});

test('a deprecated type cannot be added by name, and is still sent to its subscribers', async () => {
  const [account, { url }, event_types] = [await stack.account(), await stack.endpoint(), ['old.thing']];
  const item = {
    account_id: account.id,
    id: randomUUID(),
    url,
    secret: `whsec_${'a'.repeat(32)}`,
    event_types,
  };
  const importing = async (...receivers: object[]) =>
    (await bodyOf(200, stack.platform.post('/v1/platform/receivers/import', { receivers }))).results;
  await declare('old.thing');
  const named = await subscribe(account, 'old.thing');
  await importing(item);
  await declare('old.thing', { deprecated: true });

  const prefixed = await subscribe(account, 'old.*');
  expect(await fieldsIn(account.api.post('/v1/webhooks', { url, event_types }))).toEqual(['event_types']);
  expect(await fieldsIn(account.api.call('PATCH', prefixed.path, { event_types }))).toEqual(['event_types']);
  await bodyOf(
    200,
    account.api.call('PATCH', named.path, { event_types: [...event_types, 'agent.run.failed'] }),
  );
  expect(await importing(item, { ...item, id: randomUUID() })).toMatchObject([
    { id: item.id },
    { error: { status: 422 } },
  ]);
  expect(await bodyOf(202, send(eventOf(account.id, 'old.thing')))).toMatchObject({ deliveries: 3 });
  expect(await listed(account.api.get('/v1/event-types'), 'old.thing')).toMatchObject({ deprecated: true });
});

test('a hidden type looks like an unknown one, and an erased account leaves its list', async () => {
  const [chosen, other, type] = [await stack.account(), await stack.account(), 'beta.ready'];
  const [hook, outsider] = [await subscribe(chosen, 'beta.*'), await subscribe(other, 'beta.*')];
  const answers = async () => {
    const replies = [
      await other.api.call('PATCH', outsider.path, { event_types: [type] }),
      await other.api.post(`${outsider.path}/test`, { event_type: type }),
      await other.api.post('/v1/webhooks/preview', { event_type: type }),
      await other.api.get(`/v1/events?types=${type}`),
      await other.api.get('/v1/event-types'),
    ];
    expect(replies.map(({ status }) => status)).toEqual([422, 422, 422, 422, 200]);
    return replies.map(({ body }) => body);
  };
  const whileUnknown = await answers();
  await declare(type, { accounts: [chosen.id, 'only-listed'], deprecated: true });
  expect(await answers()).toEqual(whileUnknown);
  expect(Object.keys(await listed(chosen.api.get('/v1/event-types'), type))).not.toContain('accounts');
  expect(await subscribersOf(type)).toEqual([hook.id]);

  const event = eventOf(chosen.id, type);
  expect(await bodyOf(202, send(event))).toMatchObject({ deliveries: 1 });
  expect(await fieldsIn(send(eventOf(other.id, type)))).toEqual(['account_id']);
  await declare(type, { accounts: ['only-listed'] });
  expect(await bodyOf(202, send(event))).toMatchObject({ duplicate: true });

  await bodyOf(204, stack.platform.delete('/v1/platform/accounts/only-listed'));
  expect(await listed(stack.platform.get('/v1/platform/event-types'), type)).toMatchObject({ accounts: [] });
  expect(await answers()).toEqual(whileUnknown);
});

test('events that come at the same time are each judged by their own type and account', async () => {
  const [member, outsider] = [await stack.account(), await stack.account()];
  await declare('crowd.open');
  await declare('crowd.closed', { accounts: [member.id] });
  await declare('crowd.strict', { schema: { required: ['sum'] }, example: { sum: 1 } });
  const cases = [
    [outsider, 'crowd.open', 202],
    [outsider, 'crowd.closed', 'account_id'],
    [member, 'crowd.closed', 202],
    [member, 'crowd.strict', 'data.sum'],
    [member, 'crowd.unknown', 'type'],
  ] as const;
  const crowd = Array.from({ length: 8 }, () => cases).flat();

  const replies = await Promise.all(crowd.map(([account, type]) => send(eventOf(account.id, type))));
  expect(replies.map(({ status, body }: any) => body.errors?.[0].field ?? status)).toEqual(
    crowd.map(([, , result]) => result),
  );
});

test('each event of a batch is answered alone, and is kept as it came', async () => {
  const account = await stack.account();
  await declare('bulk.made', { schema: { properties: { n: { type: 'integer' } } } });
  await declare('bulk.hidden', { accounts: [] });
  const hook = await subscribe(account, 'bulk.*');
  const data = '{"n":123456789012345678901,"2":12.0,"1":1}';
  const good = JSON.stringify(eventOf(account.id, 'bulk.made', { key: 'k' })).replace('{}', data);
  const bad = [
    eventOf(account.id, 'bulk.made', { key: 'k' }),
    eventOf(account.id, 'bulk.made', { data: { n: 'refused-value' } }),
    eventOf(account.id, 'bulk.hidden'),
    eventOf(account.id, 'bulk.unknown'),
    null,
  ].map((event) => JSON.stringify(event));
  const batchOf = async (...items: string[]) =>
    (
      await bodyOf(200, stack.platform.post('/v1/platform/events/batch', `{"events":[${items.join()}]}`))
    ).results.map(({ error, duplicate }: any) => duplicate ?? error.errors?.[0].field ?? error.code);
  expect(await batchOf(good, ...bad, good)).toEqual([
    false,
    'event_conflict',
    'data.n',
    'account_id',
    'type',
    'body',
    true,
  ]);
  expect(String((await hook.received(1))[0]!.body)).toContain(data);

  await bodyOf(204, stack.platform.delete('/v1/platform/event-types/bulk.made'));
  expect([await batchOf(bad[1]!, good), await batchOf()]).toEqual([['type', true], []]);
});
