import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import getPort from 'get-port';
import { signWebhook } from '../../packages/receiver/src/testing.js';
import { bodyOf } from '../support/api.js';
import { EXACT_EVENTS, startFeed } from '../support/exact-feed.js';
import type { Program } from '../support/process.js';
import { nowInSeconds, post, signed } from '../support/signed.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';
import { nodeExample, pythonExample, runNodeExample } from './examples.js';

const stack = new Stack();
const programs: Program[] = [];

beforeAll(() => stack.start());
afterAll(() => Promise.all([stack.stop(), ...programs.map((program) => program.stop())]));

test.each([
  ['Node', nodeExample],
  ['Python', () => Promise.resolve(pythonExample(stack.folder))],
])('two instances of the %s example store each event once, and act on it once', async (_, prepare) => {
  const [example, account, ports] = [
    await prepare(),
    await stack.account(),
    [await getPort(), await getPort()],
  ];
  const [url, otherUrl] = ports.map((port) => `http://127.0.0.1:${port}/hooks/olesa`) as [string, string];
  const hook = await account.connect({ ...(await stack.endpoint()), url });
  const { secret } = hook;
  const env = { ...example.env, OLESA_WEBHOOK_SECRET: secret };
  const receivers = ports.map((port) => example.receiver(port, env));
  programs.push(...receivers);
  await Promise.all(receivers.map((receiver) => receiver.printed(/http:\/\/127/)));

  // The largest event there is.
  const { run_id, event_id } = await account.report({
    output: `private${'\0'.repeat(32_000)}`,
    cost: '0.10',
  });
  const first = await hook.entry({ status: 'succeeded', http_status: 204 });
  expect(await example.query('SELECT id FROM olesa_inbox')).toEqual([[event_id]]);

  // A duplicate, at the other instance and under the previous secret.
  await bodyOf(200, account.api.call('PATCH', hook.path, { url: otherUrl }));
  await bodyOf(200, account.api.post(`${hook.path}/rotate-secret`, { grace_seconds: 600 }));
  await bodyOf(202, account.api.post(`${hook.path}/deliveries/${first.id}/redeliver`));
  await hook.entry({ trigger: 'manual', status: 'succeeded', http_status: 204 });

  const genuine = signed({ secret });
  expect({
    forged: await post(url, signed({ secret: 'whsec_forged' })),
    stale: await post(url, signed({ secret, timestamp: nowInSeconds() - 400 })),
    altered: await post(url, { ...genuine, body: genuine.body.replace('0.10', '0.01') }),
    otherId: await post(url, { ...genuine, headers: { ...genuine.headers, 'X-Olesa-Event-Id': event_id } }),
    unsigned: await post(url, { ...genuine, headers: {} }),
    oversized: await post(url, { ...genuine, body: ' '.repeat(256 * 1024 + 1) }),
  }).toEqual({ forged: 401, stale: 401, altered: 401, otherId: 401, unsigned: 401, oversized: 413 });
  expect(await example.query('SELECT id FROM olesa_inbox')).toEqual([[event_id]]);

  await bodyOf(202, account.api.post(`${hook.path}/test`, { event_type: 'agent.run.failed' }));
  await hook.entry({ trigger: 'test', status: 'succeeded' });
  const others = [
    { type: 'balance.low', data: { balance: '3.75' } },
    { type: 'order.paid', data: genuine.event.data },
    { type: 'balance.low', data: {}, test: true },
    { type: 'receiver.failing', data: { host: 'example.com' } },
  ];
  for (const other of others)
    expect(await post(url, signWebhook({ secret, event: { id: randomUUID(), ...other } }))).toBe(204);
  expect(await example.query('SELECT id FROM olesa_inbox')).toHaveLength(2 + others.length);
  programs.push(example.processor(env), example.processor(env));
  const processed = () =>
    eventually(async () =>
      expect(await example.query('SELECT id FROM olesa_inbox WHERE due_at IS NOT NULL')).toEqual([]),
    );
  await processed();
  // As if a processor had died between acting and saying so.
  await example.query(`UPDATE olesa_inbox SET due_at = ${example.longAgo}`);
  await processed();
  expect(await example.query('SELECT * FROM finished_runs')).toEqual([[run_id, 'succeeded', '0.10']]);
  expect(programs.map(({ output }) => output).join()).not.toMatch(/private|Will try again/);
});

test('two feed readers act on each event once, and a failed page is read again', async () => {
  const [example, account] = [await nodeExample(), await stack.account()];
  const env = { ...example.env, OLESA_URL: stack.service.url, OLESA_API_KEY: account.key };
  const readers = [1, 2].map(() => runNodeExample('feed-reader', env));
  programs.push(...readers);
  const count = async () => (await example.query('SELECT FROM finished_runs')).length;
  await account.reportMany(70);
  await eventually(async () => expect(await count()).toBe(70));

  await example.query(`ALTER TABLE finished_runs ADD CONSTRAINT broken CHECK (status <> 'failed')`);
  await account.report({ status: 'failed' });
  await readers[0]!.printed(/Will try again/);
  await example.query('ALTER TABLE finished_runs DROP CONSTRAINT broken');
  await eventually(async () => expect(await count()).toBe(71));
  expect(readers.map(({ output }) => output).join()).not.toContain('duplicate key');
});

test('the feed reader outlives a connection that drops in a transaction, and a cursor that has expired', async () => {
  const [example, account] = [await nodeExample(), await stack.account()];
  const reader = runNodeExample('feed-reader', {
    ...example.env,
    OLESA_URL: stack.service.url,
    OLESA_API_KEY: account.key,
  });
  programs.push(reader);
  const stored = (count: number) =>
    eventually(async () => expect(await example.query('SELECT FROM finished_runs')).toHaveLength(count));
  await account.report();
  await stored(1);

  const locked = example.query('BEGIN; LOCK finished_runs; SELECT pg_sleep(60)').catch(() => undefined);
  const having = (where: string) =>
    eventually(async () =>
      expect(
        await example.query(`SELECT FROM pg_stat_activity WHERE datname = current_database() AND ${where}`),
      ).not.toEqual([]),
    );
  await having(`wait_event = 'PgSleep'`);
  await account.report();
  await having(`wait_event_type = 'Lock'`);
  await example.query(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND pid <> pg_backend_pid() ORDER BY wait_event = 'PgSleep'`);
  await locked;
  await stored(2);

  // As after a restore of the service, where the cursor's place is beyond the feed's end.
  await example.query(`UPDATE olesa_cursor SET cursor = '${Buffer.from('99.').toString('base64url')}'`);
  await account.report();
  await reader.printed(/cursor has expired/);
  await stored(3);
});

test('the feed reader stores events of any type as they were sent, and acts only on real runs', async () => {
  const [example, { account, hook }] = [await nodeExample(), await stack.customer()];
  const declaration = { description: { en: 'Low', ru: 'Мало' }, example: {} };
  await bodyOf(200, stack.platform.call('PUT', '/v1/platform/event-types/balance.low', declaration));
  await stack.platform.post('/v1/platform/events', {
    account_id: account.id,
    type: 'balance.low',
    key: 'a',
    data: {},
  });
  await bodyOf(202, account.api.post(`${hook.path}/test`, { event_type: 'agent.run.failed' }));
  const { run_id } = await account.report();
  const stored = async () =>
    (await example.query('SELECT body FROM olesa_inbox WHERE due_at IS NULL')).map(([body]) => String(body));

  const reader = runNodeExample('feed-reader', {
    ...example.env,
    OLESA_URL: stack.service.url,
    OLESA_API_KEY: account.key,
  });
  programs.push(reader);
  await eventually(async () => expect(await stored()).toHaveLength(3));
  await reader.stop();

  const feed = await startFeed(stack);
  programs.push(runNodeExample('feed-reader', { ...example.env, OLESA_URL: feed }));
  await eventually(async () => expect(await stored()).toEqual(expect.arrayContaining(EXACT_EVENTS)));
  expect(await example.query('SELECT run_id FROM finished_runs')).toEqual([[run_id]]);
});
