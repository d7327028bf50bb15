import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { TcpProxy } from '../support/tcp-proxy.js';
import { bodyOf } from '../support/api.js';
import { cli } from '../support/process.js';
import { startReceiver } from '../support/receiver.js';
import { Stack } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(() => stack.start());
afterAll(() => stack.stop());

test('an event is read as exactly the bytes that were sent, by its own account alone', async () => {
  const { account, hook } = await stack.customer();
  const { event_id } = await account.report({ output: 'Отчёт\u0000\u2028😀' });
  const [{ body }] = (await hook.received(1)) as [any];
  const bytesAt = async (path: string) =>
    Buffer.from(
      await (
        await fetch(stack.service.url + path, { headers: { Authorization: `Bearer ${account.key}` } })
      ).arrayBuffer(),
    );
  expect(await bytesAt(`/v1/events/${event_id}`)).toEqual(body);
  expect((await bytesAt('/v1/events')).includes(body)).toBe(true);

  const sample = await bodyOf(202, account.api.post(`${hook.path}/test`));
  expect((await account.api.get(`/v1/events/${sample.event_id}`)).body.type).toBe('webhook.test');
  await bodyOf(404, (await stack.account()).api.get(`/v1/events/${event_id}`));
});

test('an unknown type is refused by name, and one that is declared, deleted or stored is not', async () => {
  const [account, other] = [await stack.account(), await stack.account()];
  await stack.sql(`INSERT INTO event_types VALUES ('order.paid', '{}', '{}')`);
  await stack.sql(`INSERT INTO deleted_event_types VALUES ('order.gone')`);
  await stack.sql(
    `INSERT INTO events (id, account_id, type, finished_at) VALUES (gen_random_uuid(), $1, 'order.old', now())`,
    [account.id],
  );
  const { event_id } = await account.report();
  const types = 'types=order.paid,order.gone&types=order.old&types=agent.run.succeeded';
  expect((await bodyOf(200, account.api.get(`/v1/events?${types}`))).data).toMatchObject([{ id: event_id }]);
  await bodyOf(422, other.api.get(`/v1/events?${types}`));
  for (const given of [
    'order.payed',
    'all,order.payed',
    'order.paid&types=order.payed&wait=25',
    'order.payed!',
  ])
    expect(JSON.stringify(await bodyOf(422, account.api.get(`/v1/events?types=${given}`)))).toContain(
      'order.payed',
    );
});

test('twenty readers may wait, with no database connection, and all get the next event', async () => {
  const account = await stack.account();
  const { next_cursor } = await bodyOf(200, account.api.get('/v1/events?after=now'));
  const polls = Array.from({ length: 21 }, () => account.api.get(`/v1/events?after=${next_cursor}&wait=25`));
  const refused = await Promise.race(polls);
  expect([refused.status, refused.headers.has('retry-after')]).toEqual([429, true]);

  const { event_id } = await account.report();
  const answered = (await Promise.all(polls)).filter((reply) => reply !== refused);
  expect(answered.map(({ body }) => body.data[0].id)).toEqual(Array(20).fill(event_id));
});

test('a wait that is over gives an empty page and the same cursor', async () => {
  const account = await stack.account();
  const first = await bodyOf(200, account.api.get('/v1/events'));
  expect(await bodyOf(200, account.api.get(`/v1/events?after=${first.next_cursor}&wait=1`))).toEqual(first);
  expect(first).toEqual({ data: [], next_cursor: expect.any(String), has_more: false });
});

test.each(['after=yesterday', 'after=%00', 'wait=26', 'limit=0'])('%s is refused by name', async (query) => {
  const { errors } = await bodyOf(422, (await stack.account()).api.get(`/v1/events?${query}`));
  expect(errors).toMatchObject([{ field: query.split('=')[0] }]);
});

test('listen --service forwards signed events, and leaves no gap when its connection is lost', async () => {
  const [{ account, hook }, laptop] = [await stack.customer(), await startReceiver()];
  const network = new TcpProxy(Number(new URL(stack.service.url).port));
  const flags = [
    '--service',
    `http://127.0.0.1:${await network.listen()}/`,
    '--forward-to',
    `http://127.0.0.1:${laptop.port}/`,
  ];
  await account.report();
  const listen = cli(['listen', ...flags], { OLESA_API_KEY: account.key });
  const [, secret] = await listen.printed(/OLESA_WEBHOOK_SECRET=(\S+)/);
  await listen.printed(/Following/);

  network.refuse();
  await listen.printed(/Cannot read/);
  const { event_id } = await account.report({ output: 'Отчёт\u2028' });
  network.mend();
  await eventually(() => expect(laptop.requests).toHaveLength(1));
  const sent = (await hook.received(2)).find(({ headers }) => headers['x-olesa-event-id'] === event_id);
  expect(laptop.requests[0]!.body).toEqual(sent!.body);
  expect(await isSignedWith(secret!, laptop.requests[0]!)).toBe(true);
  await listen.stop();

  const refused = cli(['listen', ...flags], { OLESA_API_KEY: 'wrong' });
  await refused.printed(/answered 401: This API key is unknown/);
  await Promise.all([refused.stop(), network.close(), laptop.close()]);
});

test('a cursor is refused when its event has been lost and reported again onto the same position', async () => {
  const account = await stack.account();
  const [, second] = [await account.report(), await account.report()];
  const { next_cursor } = await bodyOf(200, account.api.get('/v1/events'));
  for (const table of ['feed', 'events', 'feed_ends'])
    await stack.sql(`DELETE FROM ${table} WHERE account_id = $1`, [account.id]);

  await account.report();
  await account.report({ run_id: second.run_id });
  await bodyOf(410, account.api.get(`/v1/events?after=${next_cursor}`));
});
