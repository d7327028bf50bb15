import { expect, test } from '@jest/globals';
import { Announcer } from '../../src/db/connection/announcer.js';
import { BacklogStore } from '../../src/db/queue/backlog-store.js';
import { TurnStore } from '../../src/db/queue/turn-store.js';
import { openStores } from '../support/stores.js';

const CAPS = { perReceiver: 3, perAccount: 5, total: 512 };

/** A receiver for each of many accounts, and queued deliveries for each receiver. */
const accounts = (prefix: string, count: number, each: number) => `
  WITH receivers AS (
    INSERT INTO receivers (id, account_id, url, sealed_secret)
    SELECT gen_random_uuid(), '${prefix}' || n, '', '' FROM generate_series(1, ${count}) n RETURNING id, account_id
  ), events AS (
    INSERT INTO events (id, account_id, run_id, type, body, finished_at)
    SELECT gen_random_uuid(), account_id, id, '', '', now() FROM receivers, generate_series(1, ${each})
    RETURNING id, account_id, run_id
  )
  INSERT INTO deliveries (account_id, receiver_id, event_id, event_type, run_id)
  SELECT account_id, run_id, id, '', run_id FROM events`;

/** Changes that this same transaction has deleted are still read, so they are left out. */
const ROWS_READ = `
  SELECT sum(pg_stat_get_xact_tuples_returned(oid))::integer AS rows FROM pg_class
  WHERE relnamespace = current_schema()::regnamespace AND relname <> 'line_changes_pkey'`;

test.each([
  ['never', 'generic'],
  ['before', 'generic'],
  ['before', 'custom'],
  ['after', 'generic'],
  ['after', 'custom'],
])('analysed %s a backlog came, %s plans read no closed line and no backlog', async (analysed, plan) => {
  const rig = await openStores(CAPS);
  await rig.backlog('first', 1, 1);
  if (analysed === 'before') await rig.db.query('ANALYZE');

  // All on one connection, which keeps its plans, and in one transaction, which counts the rows that it reads.
  const read = await rig.db.transaction(async ({ query, manager }) => {
    const db: any = { query, atOnce: (...all: [string][]) => Promise.all(all.map((each) => query(...each))) };
    const turns = new TurnStore(db, new Announcer(rig.db), CAPS, 30_000);
    async function rowsReadBy(work: () => Promise<unknown>) {
      const [before] = await query<any>(ROWS_READ);
      await work();
      return (await query<any>(ROWS_READ))[0].rows - before.rows;
    }

    await manager.query(`SET LOCAL plan_cache_mode = force_${plan}_plan`);
    await turns.claim(1);
    await new BacklogStore(db).read();
    await query(accounts('closed', 200, 2));
    await query(
      `INSERT INTO paces (receiver_id, not_before) SELECT id, now() + interval '1 hour' FROM receivers`,
    );
    await query(accounts('open', 200, 2));
    await query(accounts('deep', 1, 5_000));
    if (analysed === 'after') await query('ANALYZE');
    while (await turns.refresh());

    return {
      claim: await rowsReadBy(async () => expect((await turns.claim(8)).turns).toHaveLength(8)),
      backlog: await rowsReadBy(() => new BacklogStore(db).read()),
    };
  });
  await rig.db.close();
  expect(read.claim).toBeLessThan(150);
  expect(read.backlog).toBeLessThan(5_000);
});
