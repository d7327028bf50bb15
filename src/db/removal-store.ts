import { PLATFORM } from '../domain/audit.js';
import { PLATFORM_ACCOUNT } from '../domain/notice.js';
import type { Database } from './database.js';
import type { HoldStore } from './hold-store.js';
import { oweCancellations } from './queue/transitions.js';
import type { ReceiverStore } from './receiver-store.js';

/** Small enough that no statement holds its locks for long. */
const BATCH = 1_000;

const CUTOFF = `now() - $1 * interval '1 day'`;
const HAS_NO_DELIVERY = 'NOT EXISTS (SELECT FROM deliveries WHERE event_id = events.id)';
const HAS_EMPTY_JOURNAL = 'NOT EXISTS (SELECT FROM deliveries WHERE receiver_id = receivers.id)';
const IS_NOTICE_ABOUT = `run_id = ANY ($1) AND account_id = '${PLATFORM_ACCOUNT}'`;

const DELETE_NOTICE_DELIVERIES = `
  WITH deleted AS (
    DELETE FROM deliveries WHERE event_id = ANY (ARRAY(SELECT id FROM events WHERE ${IS_NOTICE_ABOUT})) RETURNING *
  ), pending AS (SELECT * FROM deleted WHERE status = 'pending')
  ${oweCancellations('pending')}`;

const FORGET_EMPTY_FEED = `
  DELETE FROM feed_ends WHERE account_id = $1
  AND NOT EXISTS (SELECT FROM feed WHERE account_id = $1 AND position IS NOT NULL)`;

/** Removes what has outlived its retention, and erased accounts. Nothing pending is ever removed. */
export class RemovalStore {
  constructor(
    private readonly db: Database,
    private readonly receivers: ReceiverStore,
    private readonly holds: HoldStore,
    private readonly retentionDays: number,
  ) {}

  /**
   * Removes one batch, and says whether there may be more. An event stays while any delivery needs its bytes,
   * and until a repeat of its report would be too old to store. A disabled receiver stays while its journal has an entry.
   */
  async purgeBatch(): Promise<boolean> {
    await this.db.query(
      'UPDATE receivers SET previous_sealed_secret = NULL, grace_ends_at = NULL WHERE grace_ends_at < now()',
    );
    await this.db.query('DELETE FROM portal_sessions WHERE expires_at < now()');
    await this.db.query('DELETE FROM stored_replies WHERE expires_at < now()');
    const days = [this.retentionDays];
    const lock = 'FOR UPDATE SKIP LOCKED';
    const deliveries = `status <> 'pending' AND changed_at < ${CUTOFF}`;
    const events = `accepted_at < ${CUTOFF} AND finished_at < ${CUTOFF} AND ${HAS_NO_DELIVERY}`;
    const receivers = `disabled_at < ${CUTOFF} AND ${HAS_EMPTY_JOURNAL}`;
    return (
      (await this.deleteBatch('deliveries', deliveries, days, lock)) === BATCH ||
      (await this.deleteBatch('events', events, days, lock)) === BATCH ||
      (await this.deleteBatch('receivers', receivers, days, lock)) === BATCH ||
      (await this.deleteBatch('audit_log', `at < now() - interval '1 year'`, [], lock)) === BATCH
    );
  }

  /** Safe to repeat after an interruption. What the platform names the account in meanwhile is new, and stays. */
  async eraseAccount(accountId: string): Promise<void> {
    await this.db.query('DELETE FROM api_keys WHERE account_id = $1', [accountId]);
    await this.db.query('DELETE FROM portal_sessions WHERE account_id = $1', [accountId]);
    await this.db.query('DELETE FROM stored_replies WHERE account_id = $1', [accountId]);
    const receivers = await this.db.query<{ id: string }>('SELECT id FROM receivers WHERE account_id = $1', [
      accountId,
    ]);
    for (const { id } of receivers) await this.receivers.disable(id, PLATFORM);
    for (const { id } of receivers) await this.deleteAll('deliveries', 'receiver_id = $1', [id]);
    await this.deleteAll('events', `account_id = $1 AND ${HAS_NO_DELIVERY}`, [accountId]);
    const ids = receivers.map(({ id }) => id);
    await this.db.query(DELETE_NOTICE_DELIVERIES, [ids]);
    await this.deleteAll('events', `${IS_NOTICE_ABOUT} AND ${HAS_NO_DELIVERY}`, [ids]);
    await this.deleteAll('audit_log', 'account_id = $1', [accountId]);
    await this.db.query('DELETE FROM receivers WHERE id = ANY ($1)', [ids]);
    await this.db.query(FORGET_EMPTY_FEED, [accountId]);
    await this.holds.liftFrom(accountId);
  }

  private async deleteAll(table: string, where: string, values: unknown[]): Promise<void> {
    while ((await this.deleteBatch(table, where, values, 'FOR UPDATE')) > 0);
  }

  private async deleteBatch(table: string, where: string, values: unknown[], lock: string): Promise<number> {
    const batch = `SELECT id FROM ${table} WHERE ${where} LIMIT ${BATCH} ${lock}`;
    return (await this.db.query(`DELETE FROM ${table} WHERE id = ANY (ARRAY(${batch})) RETURNING 1`, values))
      .length;
  }
}
