import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { eventIdOf } from '../../src/domain/event.js';
import { PLATFORM } from '../../src/domain/audit.js';
import { bodyOf, reportFor } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { answering, Stack } from '../support/stack.js';
import { openStores, reportOf } from '../support/stores.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

const [stack, temporal] = [new Stack(), new Temporal()];

beforeAll(() => stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1' }));
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

const erase = (accountId: string, path: string) =>
  stack.platform.delete(`/v1/platform/accounts/${accountId}/${path}`);
const isStored = async (text: string) => (await dumpOf(stack.env.DATABASE_URL!)).includes(text);

test('an erased run stays in the journal with no text, and is neither read, sent, recovered nor stored again', async () => {
  const { account, hook: failed } = await stack.customer(answering(500));
  const paused = await account.connect(await stack.endpoint());
  await account.api.post(`${paused.path}/pause`);
  const text = randomUUID();
  const { run_id, event_id } = await account.report({
    output: text.repeat(1_000),
    webhook_metadata: { text },
  });
  const entry = await failed.entry({ status: 'failed', erased: false });
  const { next_cursor } = await bodyOf(200, account.api.get('/v1/events'));
  await bodyOf(404, erase('another', `events/${event_id}`));

  for (const path of [`runs/${run_id}`, `runs/${run_id}`, `events/${event_id}`])
    await bodyOf(204, erase(account.id, path));
  expect(await account.report({ run_id, output: text, status: 'failed' })).toMatchObject({ duplicate: true });
  expect(await isStored(text)).toBe(false);
  await failed.entry({ status: 'failed', erased: true });
  await paused.entry({ status: 'cancelled', erased: true });
  const asked = [
    account.api.get(`/v1/runs/${run_id}`),
    account.api.get(`/v1/events/${event_id}`),
    account.api.post(`${failed.path}/deliveries/${entry.id}/redeliver`),
  ];
  for (const reply of asked) expect((await bodyOf(410, reply)).code).toBe('event_erased');
  for (const { path } of [failed, paused])
    expect(await bodyOf(202, account.api.post(`${path}/recover`))).toEqual({ deliveries: 0 });

  const next = await account.report();
  for (const after of ['', next_cursor])
    expect((await bodyOf(200, account.api.get(`/v1/events?after=${after}`))).data).toMatchObject([
      { id: next.event_id },
    ]);
});

test.each(['runs', 'events'])(
  'a run that is erased under %s before its report comes is never stored',
  async (path) => {
    const [{ account }, run_id, output] = [await stack.customer(), randomUUID(), randomUUID()];
    const early = () =>
      bodyOf(202, erase(account.id, `${path}/${path === 'runs' ? run_id : eventIdOf(account.id, run_id)}`));
    expect([await early(), await early()]).toEqual([{ erased: false }, { erased: false }]);
    expect(await account.report({ run_id, output })).toMatchObject({ deliveries: 0, duplicate: true });
    expect(await isStored(output)).toBe(false);
    await early();
    await bodyOf(410, account.api.get(`/v1/runs/${run_id}`));
  },
);

test('a mistaken id gets 404 each time and erases nothing, yet keeps a late report of that run out', async () => {
  const [owner, other, twin] = [await stack.account(), await stack.account(), await stack.account()];
  const { run_id, event_id } = await owner.report();
  await twin.report({ run_id });
  // 0.3.0 left this placeholder when it was given a run's id as an event's.
  await stack.sql(`INSERT INTO events (id, account_id, type, finished_at) VALUES ($1, $2, '', now())`, [
    run_id,
    owner.id,
  ]);
  for (let round = 0; round < 2; round++) {
    for (const path of [`runs/${run_id}`, `events/${event_id}`]) await bodyOf(404, erase(other.id, path));
    for (const path of [`runs/${event_id}`, `events/${run_id}`]) await bodyOf(404, erase(owner.id, path));
  }
  expect(await other.report({ run_id })).toMatchObject({ duplicate: true });
  await bodyOf(204, erase(twin.id, `runs/${run_id}`));
  await bodyOf(200, owner.api.get(`/v1/runs/${run_id}`));
});

test("a placeholder is nobody's data, and an account's erasure remembers which runs were stored", async () => {
  const [account, unseen] = [await stack.account(), randomUUID()];
  const { run_id, event_id } = await account.report();
  await bodyOf(202, erase('misspelt', `events/${eventIdOf(account.id, unseen)}`));
  for (const id of ['misspelt', account.id]) await bodyOf(202, erase(id, `runs/${unseen}`));
  await bodyOf(202, stack.platform.delete('/v1/platform/accounts/misspelt'));
  expect(await account.report({ run_id: unseen })).toMatchObject({ duplicate: true });

  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${account.id}`));
  for (const path of [`runs/${run_id}`, `events/${event_id}`]) await bodyOf(204, erase(account.id, path));
  await bodyOf(202, erase(account.id, `runs/${unseen}`));
});

test('an old run is known for a whole retention period from its erasure', async () => {
  const rig = await openStores();
  const [erased, other] = [reportOf('a'), reportOf('a')];
  const age = (days: number) =>
    rig.db.query(
      `UPDATE events SET accepted_at = accepted_at - $1 * interval '1 day', finished_at = finished_at - $1 * interval '1 day'`,
      [days],
    );
  await rig.stores.reports.accept([erased, other]);
  await age(29);
  await rig.stores.eventErasures.eraseRun('a', erased.run_id, PLATFORM);
  await age(29);
  await rig.stores.purge.purgeBatch();
  expect(await rig.stores.reports.accept([erased, other])).toMatchObject([
    { duplicate: true },
    { duplicate: false },
  ]);
  await rig.db.close();
});

test('beside a report, a redelivery and a recovery, an erasure leaves nothing pending or undelivered', async () => {
  const { account, hook } = await stack.customer(answering(500));
  await account.reportMany(15);
  const entries = await hook.holds(15, 'status=failed');
  await account.api.post(`${hook.path}/pause`);
  for (const { id, run_id } of entries) {
    const late = reportFor(account.id);
    const replies = await Promise.all([
      account.api.post(`${hook.path}/deliveries/${id}/redeliver`),
      stack.platform.post('/v1/platform/runs', late),
      erase(account.id, `runs/${run_id}`),
      erase(account.id, `runs/${late.run_id}`),
      account.api.post(`${hook.path}/recover`, { until: new Date().toISOString() }),
    ]);
    expect(replies.filter(({ status }) => status >= 500)).toEqual([]);
  }
  expect([await hook.journal('status=pending'), await hook.journal('undelivered=true')]).toEqual([[], []]);
});

test("every workflow that carried the run is deleted from Temporal, a later one too, and no other run's", async () => {
  const [run, other] = [reportFor('carried'), reportFor('carried')];
  async function carry(report: object) {
    const options = { taskQueue: stack.env.OLESA_TASK_QUEUE!, workflowId: randomUUID(), args: [report] };
    const handle = await temporal.client.workflow.start('RunCompletion', options);
    await handle.result().catch(() => undefined);
    return handle;
  }
  const [kept, ...carriers] = [
    await carry(other),
    await carry(run),
    await carry(run),
    await carry({ ...run, cost: 1 }),
  ];
  await bodyOf(204, erase('carried', `runs/${run.run_id}`));
  carriers.push(await carry(run));

  for (const handle of carriers)
    await eventually(() => expect(handle.describe()).rejects.toThrow(/not found/), 170_000);
  await kept.describe();
}, 200_000);
