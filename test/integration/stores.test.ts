import { randomUUID } from 'node:crypto';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { insertEvents } from '../../src/db/events/insert-events.js';
import { judge } from '../../src/db/events/verdicts.js';
import { migrate } from '../../src/db/migrations/migrate.js';
import { eventOf } from '../../src/domain/event.js';
import { failure } from '../../src/domain/outcome.js';
import { PLATFORM } from '../../src/domain/audit.js';
import { connectionTo, createDatabase } from '../support/database.js';
import { openStores, reportOf } from '../support/stores.js';
import { eventually } from '../support/wait.js';

let rig: Awaited<ReturnType<typeof openStores>>;
beforeEach(async () => {
  rig = await openStores();
});
afterEach(() => rig.db.close());

const count = async (from: string) => (await rig.db.query(`SELECT FROM ${from}`)).length;
const WAITING = `pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()`;
const blocked = (sessions: number) => eventually(async () => expect(await count(WAITING)).toBe(sessions));

test('processes that start together apply each migration once', async () => {
  const url = await createDatabase();
  const connection = await connectionTo(url);
  const applied = (await Promise.all([migrate(connection), migrate(connection), migrate(connection)])).flat();
  expect(applied).toHaveLength(await count('migrations'));
});

test('DELETE waits for a report that is being accepted, and cancels its delivery', async () => {
  const receiver = await rig.connect('acme');
  const { disabling } = await rig.db.transaction(async (session) => {
    await session.query(...insertEvents([judge(eventOf(reportOf('acme'), new Date()))]));
    const disabling = rig.stores.receivers.disable(receiver, PLATFORM);
    await blocked(1);
    return { disabling };
  });
  await disabling;
  expect(await rig.db.query('SELECT status FROM deliveries')).toEqual([{ status: 'cancelled' }]);
});

test('while DELETE works through a backlog, reports are not held up, and nothing is added or sent', async () => {
  const receiver = await rig.connect('acme');
  for (let n = 0; n < 3; n++) await rig.accept('acme', 400);
  const { disabling } = await rig.db.transaction(async ({ query }) => {
    await query('SELECT FROM deliveries ORDER BY seq LIMIT 1 FOR UPDATE');
    const disabling = rig.stores.receivers.disable(receiver, PLATFORM);
    await blocked(1);
    expect(await rig.accept('acme')).toMatchObject([{ deliveries: 0 }]);
    expect(await rig.claim(1)).toEqual([]);
    const [last] = await query<any>('SELECT id FROM deliveries ORDER BY seq DESC LIMIT 1');
    expect(await rig.stores.attempts.beginSend({ deliveryId: last.id, number: 1 })).toMatchObject({
      status: 'cancelled',
    });
    return { disabling };
  });
  await disabling;
  expect(await count(`deliveries WHERE status = 'cancelled'`)).toBe(1200);
});

test('a DELETE that was cut short is finished later', async () => {
  const receiver = await rig.connect('acme');
  await rig.accept('acme', 3);
  await rig.db.transaction(async ({ query }) => {
    await query('SELECT FROM deliveries FOR UPDATE');
    const disabling = expect(rig.stores.receivers.disable(receiver, PLATFORM)).rejects.toThrow('unavailable');
    // Each wait for the lock is short, so ending its session may take several tries.
    await eventually(async () =>
      expect(await rig.db.query(`SELECT pg_terminate_backend(pid) FROM ${WAITING}`)).toHaveLength(1),
    );
    await disabling;
  });
  await rig.db.query(`UPDATE receivers SET disabled_at = disabled_at - interval '1 minute'`);
  await rig.stores.cancellations.finishInterrupted();
  expect([
    await count(`deliveries WHERE status = 'cancelled'`),
    await count('receivers WHERE is_cancelling'),
  ]).toEqual([3, 0]);
});

test("one account's slow journal reads hold one connection, and another's go by", async () => {
  const [slow, other] = [await rig.connect('slow'), await rig.connect('other')];
  const { reads } = await rig.db.transaction(async ({ query }) => {
    await query('LOCK TABLE attempt_counts');
    const reads = Promise.all(Array.from({ length: 40 }, () => rig.stores.journal.summary(slow)));
    await blocked(1);
    expect(await rig.stores.journal.list(other, {}, { limit: 1, offset: 0 })).toMatchObject({ items: [] });
    return { reads };
  });
  expect(await reads).toHaveLength(40);
});

test('overlapping batches do not deadlock, and each run is new to exactly one', async () => {
  await rig.connect('acme');
  const reports = Array.from({ length: 500 }, () => reportOf('acme'));
  const batches = [reports, reports.toReversed(), reports, reports.toReversed()];
  const answers = await Promise.all(batches.map((batch) => rig.stores.reports.accept(batch)));
  expect(answers.flat().filter((answer: any) => answer.duplicate === false)).toHaveLength(500);
  expect(await count('deliveries')).toBe(500);
});

test('journal writes racing DELETE do not deadlock, and every attempt is kept', async () => {
  const receiver = await rig.connect('acme');
  await rig.accept('acme', 20);
  const writes = (await rig.claim(20)).map((lease) => rig.end(lease, failure('server_error', 500)));
  await Promise.all([...writes, writes[0]!.then(() => rig.stores.receivers.disable(receiver, PLATFORM))]);
  expect(await count(`deliveries WHERE status = 'cancelled' AND attempts = 1`)).toBe(20);
});

test('a caller that is run again gets its first answer, not "duplicate"', async () => {
  await rig.connect('acme');
  const [report, caller] = [reportOf('acme'), randomUUID()];
  const first = await rig.stores.reports.acceptOne(report, { reportedBy: caller });
  expect(first).toMatchObject({ deliveries: 1, duplicate: false });
  expect(await rig.stores.reports.acceptOne(report, { reportedBy: caller })).toEqual(first);
  expect(await rig.stores.reports.acceptOne(report, { reportedBy: randomUUID() })).toMatchObject({
    deliveries: 0,
    duplicate: true,
  });
});

test('the purge takes old finished work in batches, and nothing pending, recent or needed', async () => {
  const receiver = await rig.connect('old');
  await rig.connect('pending');
  const recent = await rig.connect('recent');
  for (const account of ['old', 'old', 'old', 'pending', 'recent'])
    await rig.accept(account, account === 'old' ? 400 : 1);
  await rig.stores.receivers.disable(receiver, PLATFORM);
  await rig.db.query(`UPDATE deliveries SET changed_at = now() - interval '31 days'`);
  await rig.db.query(
    `UPDATE events SET accepted_at = now() - interval '31 days', finished_at = now() - interval '31 days'`,
  );
  await rig.stores.receivers.disable(recent, PLATFORM);

  expect(await rig.stores.purge.purgeBatch()).toBe(true);
  expect(await count(`deliveries WHERE account_id = 'old'`)).toBe(200);
  while (await rig.stores.purge.purgeBatch());
  for (const table of ['deliveries', 'events']) {
    const rows = await rig.db.query(`SELECT account_id FROM ${table} ORDER BY 1`);
    expect(rows).toEqual([{ account_id: 'pending' }, { account_id: 'recent' }]);
  }
});

test('the purge takes receivers that were disabled long ago, in batches, unless a delivery is left', async () => {
  await rig.connect('active');
  for (const account of ['has-journal', 'recent']) {
    const receiver = await rig.connect(account);
    if (account === 'has-journal') await rig.accept(account);
    await rig.stores.receivers.disable(receiver, PLATFORM);
  }
  await rig.db.query(`UPDATE receivers SET created_at = now() - interval '1 year',
    disabled_at = disabled_at - CASE account_id WHEN 'recent' THEN 29 ELSE 31 END * interval '1 day'`);
  await rig.db.query(`WITH old AS (
      INSERT INTO receivers (id, account_id, origin, sealed_url, disabled_at)
      SELECT gen_random_uuid(), 'old', 'https://old.example.test', '', now() - interval '31 days'
      FROM generate_series(1, 1200) RETURNING id
    ) INSERT INTO receiver_health SELECT id FROM old`);

  expect(await rig.stores.purge.purgeBatch()).toBe(true);
  // The one that has a journal took a place in the batch.
  expect(await count(`receivers WHERE account_id = 'old'`)).toBe(201);
  expect(await rig.stores.purge.purgeBatch()).toBe(false);
  const kept = await rig.db.query<any>('SELECT account_id FROM receivers ORDER BY 1');
  expect(kept.map((row) => row.account_id)).toEqual(['active', 'has-journal', 'recent']);
});

test('a process that waits to migrate keeps no transaction open for an index build to wait on', async () => {
  const { waiting } = await rig.db.transaction(async ({ query }) => {
    await query(`SELECT pg_advisory_xact_lock(hashtext('olesa-webhooks'), hashtext('migrations'))`);
    const waiting = migrate(await connectionTo(rig.url));
    await eventually(async () =>
      expect(
        await count(
          `pg_stat_activity WHERE datname = current_database() AND state = 'idle' AND query = 'ROLLBACK'`,
        ),
      ).toBe(1),
    );
    return { waiting };
  });
  expect(await waiting).toEqual([]);
});

test('the purge passes old events that must stay only once, and takes each with its last delivery', async () => {
  await rig.connect('acme');
  for (let n = 0; n < 3; n++) await rig.accept('acme', 400);
  await rig.endAll();
  await rig.db.query(
    `UPDATE events SET accepted_at = now() - interval '31 days', finished_at = now() - interval '31 days'`,
  );
  const { purge } = rig.stores;
  expect([await purge.purgeBatch(), await purge.purgeBatch(), await purge.purgeBatch()]).toEqual([
    true,
    false,
    false,
  ]);
  expect(await count('events')).toBe(1200);

  await rig.db.query(`UPDATE deliveries SET changed_at = now() - interval '31 days'`);
  while (await purge.purgeBatch());
  expect([await count('events'), await count('feed')]).toEqual([0, 0]);
});
