import { eventIdOf } from '../../domain/event.js';
import { notFound } from '../../domain/problem.js';
import type { Trail } from '../../domain/trail.js';
import { enterAccounts } from '../accounts/account-lock.js';
import type { Announcer } from '../connection/announcer.js';
import type { Database } from '../connection/database.js';
import { statement } from '../connection/statement.js';
import { cancel } from '../queue/cancellation-store.js';

/** The event may still be on its way, or come again after a restore. It is then a duplicate, and stores nothing. */
const forestall = statement(`
  INSERT INTO events (id, account_id, run_id, type, finished_at) SELECT $id::uuid, $accountId, $runId, '', now()
  WHERE NOT EXISTS (SELECT FROM tombstones WHERE hash = sha256(uuid_send($id))) ON CONFLICT (id) DO NOTHING`);

/** It waits for whoever is adding a delivery of the event, and those who come after find it erased. */
const LOCK_EVENT = 'SELECT account_id AS owner FROM events WHERE id = $1 FOR UPDATE';

/** The row stays, for the journal and the feed's cursors. It counts as finished now, so a repeat is a duplicate for a whole retention period. */
const ERASE = `
  WITH erased AS (
    UPDATE events SET body = NULL, whole_output = NULL, finished_at = greatest(finished_at, now()) WHERE id = $1 RETURNING reported_by
  ), excused AS (UPDATE deliveries SET is_undelivered = false WHERE event_id = $1 AND is_undelivered IS TRUE),
  noted AS (
    UPDATE report_workflows SET delete_at = now(), account_hash = NULL
    WHERE event_id = $1 AND delete_at IS NULL AND run_id IS DISTINCT FROM (TABLE erased)
  )
  INSERT INTO report_workflows (run_id, delete_at) SELECT reported_by, now() FROM erased WHERE reported_by IS NOT NULL
  ON CONFLICT (run_id) DO UPDATE SET delete_at = now(), account_hash = NULL`;

/** Erases the text of one event, and stops its deliveries, in one commit. Safe to repeat. */
export class EventErasureStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly trail: Trail,
  ) {}

  async eraseRun(accountId: string, runId: string): Promise<void> {
    await this.erase(accountId, eventIdOf(accountId, runId), runId);
    this.trail({ action: 'run.erased', account_id: accountId, id: runId });
  }

  async eraseEvent(accountId: string, id: string): Promise<void> {
    await this.erase(accountId, id);
    this.trail({ action: 'event.erased', account_id: accountId, id });
  }

  private async erase(accountId: string, id: string, runId?: string): Promise<void> {
    await this.db.forAccount(accountId).transaction(async (session) => {
      const { query } = session;
      const isAccountErased = (await enterAccounts(session, [accountId])).size > 0;
      if (!isAccountErased) await query(...forestall({ id, accountId, runId }));
      const [event] = await query<{ owner: string }>(LOCK_EVENT, [id]);
      if (event && event.owner !== accountId) throw notFound('event');

      const entries = await query<{ id: string }>('SELECT id FROM deliveries WHERE event_id = $1', [id]);
      await query(...cancel({ ids: entries.map((entry) => entry.id) }));
      await query(ERASE, [id]);
    });
    this.announcer.cancelled();
    this.announcer.leaseEnded();
  }
}
