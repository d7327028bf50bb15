import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { chance } from '../chaos/random.js';
import { bodyOf, type Reply, reportFor } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { runs } from '../support/fuzz.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

const [stack, temporal] = [new Stack(), new Temporal()];

beforeAll(() => stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1' }));
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

const erase = (id: string) => stack.platform.delete(`/v1/platform/accounts/${id}`);
const report = (run: object) => stack.platform.post('/v1/platform/runs', run);
const importing = (item: object) =>
  stack.platform.post('/v1/platform/receivers/import', { receivers: [item] });
const itemFor = (account_id: string, url: string) => ({
  account_id,
  id: randomUUID(),
  url,
  secret: `whsec_${randomUUID()}`,
});
const dump = () => dumpOf(stack.env.DATABASE_URL!);

function signal(run: unknown) {
  const options = { taskQueue: stack.env.OLESA_TASK_QUEUE!, signal: 'runCompleted', signalArgs: [run] };
  return temporal.client.workflow.signalWithStart('RunCompletion', { ...options, workflowId: randomUUID() });
}

test('a late report does not bring an account back, and the same ids work again at once', async () => {
  const [id, server] = [randomUUID(), await stack.endpoint(() => undefined)];
  const [item, had] = [itemFor(id, server.url), reportFor(id)];
  const before = new Date().toISOString();
  await importing(item);
  await bodyOf(202, report(had));
  await eventually(() => expect(server.requests).toHaveLength(1));
  await bodyOf(204, erase(id));

  const tooOld = { ...had, finished_at: '2001-01-01T00:00:00Z' };
  for (const late of [had, tooOld, reportFor(id, { finished_at: before })]) {
    expect((await bodyOf(410, report(late))).code).toBe('account_erased');
  }
  expect(await dump()).not.toMatch(new RegExp(`${id}|${had.run_id}`));

  server.respond = answering(204);
  await importing(item);
  await Promise.all(Array.from({ length: 40 }, () => bodyOf(202, report(reportFor(id)))));
  await bodyOf(410, report(had));
  await eventually(async () =>
    expect(
      await stack.sql(`SELECT FROM deliveries WHERE account_id = $1 AND status = 'succeeded'`, [id]),
    ).toHaveLength(40),
  );
});

test('an account that had nothing gets 202 each time, and one with only a hold, key, link or run 204', async () => {
  const [unknown, finished_at] = [randomUUID(), new Date(Date.now() - 1_000).toISOString()];
  for (let round = 0; round < 2; round++) {
    expect(await bodyOf(202, erase(unknown))).toEqual({ erased: false });
    await bodyOf(410, report(reportFor(unknown, { finished_at })));
  }
  const additions = [
    (id: string) => stack.platform.post('/v1/platform/holds', { account_id: id, reason: 'Why' }),
    (id: string) => stack.platform.post(`/v1/platform/accounts/${id}/api-keys`, { scopes: [] }),
    (id: string) => stack.platform.post(`/v1/platform/accounts/${id}/portal-sessions`),
    (id: string) => report(reportFor(id)),
  ];
  for (const add of additions) {
    const id = randomUUID();
    await bodyOf(202, erase(id));
    await add(id);
    await Promise.all([1, 2, 3].map(() => bodyOf(204, erase(id))));
    await bodyOf(204, erase(id));
  }
});

test("the workflows that carried an account's reports are deleted, and no other's", async () => {
  const id = randomUUID();
  const run = reportFor(id, { output: 'private' });
  const first = await signal(run);
  await first.result();
  const [duplicate, invalid, ofOldRelease, others] = await Promise.all(
    [run, { ...run, status: 'unheard of' }, reportFor(id), reportFor('other')].map(signal),
  );
  await Promise.allSettled([duplicate, invalid, ofOldRelease, others].map((each) => each!.result()));
  await stack.sql('DELETE FROM report_workflows WHERE workflow_id = $1', [ofOldRelease!.workflowId]);
  await eventually(async () =>
    expect(await temporal.client.workflow.count(`WorkflowId = '${ofOldRelease!.workflowId}'`)).toMatchObject({
      count: 1,
    }),
  );

  await bodyOf(204, erase(id));
  const late = await signal(run);
  await expect(late.result()).rejects.toMatchObject({ cause: { type: 'account_erased' } });
  for (const workflow of [first, duplicate!, invalid!, ofOldRelease!, late]) {
    await eventually(() => expect(workflow.fetchHistory()).rejects.toThrow(/not found/i), 80_000);
  }
  expect((await others!.describe()).status.name).toBe('COMPLETED');
});

test("the notices about an account go, and the platform's cursors stay good", async () => {
  const platform = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': '_platform' });
  const feed = (query: string) => bodyOf(200, platform.get(`/v1/events?${query}`));
  const start = (await feed('after=now')).next_cursor;
  const [erased, other] = [await stack.customer(answering(500)), await stack.customer(answering(500))];
  await erased.account.report();
  const atNotice = (await feed(`after=${start}&wait=20`)).next_cursor;
  await other.account.report();
  await feed(`after=${atNotice}&wait=20`);

  await bodyOf(204, erase(erased.account.id));
  for (const cursor of [start, atNotice]) {
    expect((await feed(`after=${cursor}&limit=1`)).data).toMatchObject([
      { data: { account_id: other.account.id } },
    ]);
  }
  expect(await dump()).not.toMatch(new RegExp(`${erased.account.id}|${erased.hook.server.name}`));
});

test('a receiver whose request began before the erasure is not made after it', async () => {
  const [account, server] = [await stack.account(), await stack.endpoint()];
  // The request waits for DNS, after its key was checked, until the erasure has ended.
  const answerDns = stack.dns.hold();
  const connecting = account.api.post('/v1/webhooks', { url: server.url });
  await eventually(() => expect(stack.dns.queries.map(({ name }) => name)).toContain(server.name));
  await bodyOf(204, erase(account.id)).finally(answerDns);
  await bodyOf(401, connecting);
  expect(await dump()).not.toContain(account.id);
});

test('an erasure that was cut short refuses all meanwhile, and is finished with no one asking', async () => {
  const { account } = await stack.customer();
  await account.reportMany(3);
  await stack.sql(`
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'cut short'; END $$;
    CREATE TRIGGER fail BEFORE DELETE ON events FOR EACH ROW EXECUTE FUNCTION fail()`);
  await bodyOf(500, erase(account.id));
  await bodyOf(401, account.api.get('/v1/webhooks'));
  await bodyOf(410, report(reportFor(account.id)));
  await bodyOf(410, stack.platform.post(`/v1/platform/accounts/${account.id}/portal-sessions`));

  await stack.sql(
    `DROP FUNCTION fail CASCADE; UPDATE erasures SET began_at = began_at - interval '1 minute'`,
  );
  await eventually(async () => expect(await dump()).not.toContain(account.id));
});

test('erasure races reports, imports, customers, feed readers and itself', async () => {
  const [{ seed, numRuns }, { url }] = [runs(25), await stack.endpoint()];
  for (let round = 0; round < numRuns; round++) {
    const account = await stack.account();
    const [{ id, api }, finished_at] = [account, new Date().toISOString()];
    const item = itemFor(id, url);
    await importing(itemFor(id, url));
    await account.reportMany(20);

    const racers: [allowed: number[], () => Promise<Reply>][] = [
      [[204], () => erase(id)],
      [[204], () => erase(id)],
      [[200], () => importing(item)],
      [[202, 410], () => report(reportFor(id, { finished_at }))],
      [[202, 410], () => report(reportFor(id, { finished_at }))],
      [[201, 401, 410], () => api.call('POST', '/v1/webhooks', { url }, { 'Idempotency-Key': 'k' })],
      [[200, 401], () => api.get('/v1/events')],
      [[200, 401], () => api.get('/v1/events?wait=1')],
    ];
    await Promise.all(
      racers.map(async ([allowed, call], n) => {
        // Each begins after a seeded number of round trips.
        for (let trips = 8 * chance(seed, `${round}/${n}`); trips >= 1; trips--)
          await stack.as().get('/healthz');
        const { status, body } = await call();
        if (!allowed.includes(status))
          throw new Error(`Round ${round}, racer ${n}: ${status} ${JSON.stringify(body)}`);
      }),
    );

    // Only the import may have come wholly after, and made the account anew.
    const left = await stack.sql(
      `SELECT id FROM receivers WHERE account_id = $1 AND (id <> $2 OR disabled_at IS NOT NULL)
       UNION ALL SELECT id FROM events WHERE account_id = $1
       UNION ALL SELECT receiver_id FROM audit_log WHERE account_id = $1 AND receiver_id <> $2`,
      [id, item.id],
    );
    expect(left).toEqual([]);
    const anew = await stack.account(id);
    const { event_id } = await anew.report();
    expect((await bodyOf(200, anew.api.get('/v1/events'))).data).toMatchObject([{ id: event_id }]);
  }
}, 600_000);
