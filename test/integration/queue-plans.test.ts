import { randomUUID } from 'node:crypto';
import { expect, test } from '@jest/globals';
import pg from 'pg';
import { prepareValue } from 'pg/lib/utils.js';
import { insertEvents } from '../../src/db/events/insert-events.js';
import { judge } from '../../src/db/events/verdicts.js';
import { cancel } from '../../src/db/queue/cancellation-store.js';
import { ClaimStore } from '../../src/db/queue/claim-store.js';
import { ScanStore } from '../../src/db/queue/scan-store.js';
import type { Bound } from '../../src/db/statement.js';
import { Claimer } from '../../src/dispatch/claimer.js';
import { eventOf } from '../../src/domain/event.js';
import { openStores } from '../support/stores.js';

const RULES = {
  caps: { perReceiver: 3, perAccount: 5, total: 512 },
  retry: { initialMs: 60_000, maxAttempts: 6 },
};

/** A receiver for each of many accounts, and queued deliveries for each receiver. */
const accounts = (prefix: string, count: number, each: number) => `
  WITH receivers AS (
    INSERT INTO receivers (id, account_id, origin, sealed_url, sealed_secret)
    SELECT gen_random_uuid(), '${prefix}' || n, '', '', '' FROM generate_series(1, ${count}) n RETURNING id, account_id
  ), events AS (
    INSERT INTO events (id, account_id, run_id, type, body, finished_at)
    SELECT gen_random_uuid(), account_id, id, '', '', now() FROM receivers, generate_series(1, ${each})
    RETURNING id, account_id, run_id
  ), made AS (
    INSERT INTO deliveries (account_id, receiver_id, event_id, event_type, run_id, status)
    SELECT account_id, run_id, id, '', run_id, 'pending' FROM events RETURNING *
  )
  INSERT INTO queue (delivery_id, receiver_id, account_id, seq, priority, queued_at, available_at)
  SELECT id, receiver_id, account_id, seq, 'event', now() - interval '1 hour', now() - interval '1 hour' + seq * interval '10 ms' FROM made`;

/** Dead rows count too. */
const ROWS_READ = `
  SELECT sum(pg_stat_get_xact_tuples_returned(oid))::integer AS rows FROM pg_class
  WHERE relnamespace = current_schema()::regnamespace`;

test.each(['never', 'before', 'after'])(
  'analysed %s a backlog came, a poll and a claim read no closed receiver, no backlog and no dead rows',
  async (analysed) => {
    const rig = await openStores(RULES.caps);
    await rig.backlog('first', 1, 1);
    if (analysed === 'before') await rig.db.query('ANALYZE');

    // All on one connection, which keeps its plans, and in one transaction, which keeps dead rows and counts what it reads.
    const read = await rig.db.transaction(async ({ query }) => {
      const db: any = {
        query,
        atOnce: (...all: [string][]) => Promise.all(all.map((each) => query(...each))),
      };
      const claimer = new Claimer(new ClaimStore(db, 30_000), RULES);
      async function rowsReadByClaim(leases: number) {
        claimer.learn(await new ScanStore(db).take());
        const [before] = await query<any>(ROWS_READ);
        expect(await new ScanStore(db).findRecent(undefined)).toMatchObject({ hasLapsed: false });
        expect((await claimer.claim(leases)).leases).toHaveLength(leases);
        return (await query<any>(ROWS_READ))[0].rows - before.rows;
      }

      await rowsReadByClaim(1);
      await query(accounts('closed', 200, 2));
      await query('UPDATE receivers SET paused_at = now()');
      await query(accounts('deep', 1, 5_000));
      await query(`DELETE FROM queue WHERE seq < 3000 AND account_id = 'deep1'`);
      await query(accounts('open', 10, 2));
      if (analysed === 'after') await query('ANALYZE');
      return rowsReadByClaim(11);
    });
    await rig.db.close();
    expect(read).toBeLessThan(300);
  },
);

test.each([
  ['were all being sent', `UPDATE queue SET state = 'sending', lease_until = now() + interval '1 hour'`],
  ['had all left but one', 'DELETE FROM queue WHERE seq < 100'],
  ['had all left', 'DELETE FROM queue'],
  ['were all waiting', 'SELECT'],
])('analysed when the jobs %s, a claim reads a few rows for each receiver', async (_, change) => {
  const rig = await openStores(RULES.caps);
  await rig.db.query(accounts('first', 1, 100));
  await rig.db.query(change);
  await rig.db.query('VACUUM ANALYZE queue');
  await rig.db.query(accounts('deep', 10, 500));
  // The gate of a receiver that times out also asks whether it has retries.
  await rig.db.query(`
    INSERT INTO throttles (receiver_id, throttle) SELECT id, '{"streak": {}}' FROM receivers WHERE account_id = 'deep1'`);
  const entries = await rig.db.query<any>(
    `SELECT id AS "receiverId", account_id AS "accountId", 0 AS "from" FROM receivers WHERE account_id LIKE 'deep%'`,
  );
  const read = await rig.db.transaction(async ({ query }) => {
    const [before] = await query<any>(ROWS_READ);
    const { candidates } = await new ClaimStore({ query } as any, 30_000).read({ entries, depth: 3 } as any);
    expect(candidates.map(({ jobs }) => jobs.length).sort()).toEqual([...Array(9).fill(3), 4]);
    expect(await new ScanStore({ query } as any).findRecent(undefined)).toMatchObject({ offers: [] });
    return (await query<any>(ROWS_READ))[0].rows - before.rows;
  });
  await rig.db.close();
  expect(read).toBeLessThan(450);
});

test('a scan that was planned on small tables reads a few rows for each receiver', async () => {
  const rig = await openStores(RULES.caps);
  await rig.backlog('first', 1, 1);
  await rig.db.query('ANALYZE');
  const read = await rig.db.transaction(async ({ query }) => {
    const scans = new ScanStore({ query } as any);
    await scans.take();
    await query(accounts('many', 300, 1));
    const [before] = await query<any>(ROWS_READ);
    expect((await scans.take()).waiting).toHaveLength(301);
    return (await query<any>(ROWS_READ))[0].rows - before.rows;
  });
  await rig.db.close();
  expect(read).toBeLessThan(301 * 10);
});

const discardedBy = (plan: any): number =>
  (plan.Plans ?? []).reduce(
    (sum: number, part: any) => sum + discardedBy(part),
    (plan['Rows Removed by Join Filter'] ?? 0) * plan['Actual Loops'],
  );

test('accepting or cancelling a batch does not compare each of its rows with every other', async () => {
  const rig = await openStores(RULES.caps);
  await rig.backlog('first', 1, 1);
  /** `EXPLAIN` shows the plan that the service uses only for a statement that SQL has prepared. */
  const discarded = ([sql, values]: Bound) =>
    rig.db.transaction(async ({ query }) => {
      const [name, literals] = [
        `p${values.length}`,
        values.map((value) => pg.escapeLiteral(prepareValue(value))),
      ];
      await query(`PREPARE ${name} AS ${sql}`);
      const [row] = await query<any>(`EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE ${name} (${literals.join()})`);
      return discardedBy(row['QUERY PLAN'][0].Plan);
    });

  const [now, report] = [await rig.db.now(), { account_id: 'first', kind: 'test', status: 'succeeded' }];
  const events = Array.from({ length: 200 }, () =>
    judge(eventOf({ ...report, run_id: randomUUID() } as any, now)),
  );
  const accepting = await discarded(insertEvents(events));
  const ids = (await rig.db.query<any>('SELECT id FROM deliveries')).map(({ id }) => id);
  const cancelling = await discarded(cancel({ ids }));
  const left = await rig.db.query('SELECT FROM queue');
  await rig.db.close();
  expect([ids.length, left.length]).toEqual([201, 0]);
  expect(accepting).toBeLessThan(1_000);
  expect(cancelling).toBeLessThan(1_000);
});
