import type { Database } from '../connection/database.js';

/** Small enough that no statement holds its locks for long. */
const BATCH = 1_000;

const CUTOFF = `now() - $1 * interval '1 day'`;

const deleteBatch = (table: string, key: string, where: string): string => `
  DELETE FROM ${table} WHERE ${key} = ANY (ARRAY(
    SELECT ${key} FROM ${table} WHERE ${where} LIMIT ${BATCH} FOR UPDATE SKIP LOCKED
  )) RETURNING 1`;

/**
 * An event stays while any delivery needs its bytes, and until a repeat of its report would be too old to store.
 * A disabled receiver stays while its journal has an entry.
 */
const PAST_RETENTION = [
  deleteBatch('deliveries', 'id', `status <> 'pending' AND changed_at < ${CUTOFF}`),
  deleteBatch(
    'events',
    'id',
    `accepted_at < ${CUTOFF} AND finished_at < ${CUTOFF} AND NOT EXISTS (SELECT FROM deliveries WHERE event_id = events.id)`,
  ),
  deleteBatch(
    'receivers',
    'id',
    `disabled_at < ${CUTOFF} AND NOT EXISTS (SELECT FROM deliveries WHERE receiver_id = receivers.id)`,
  ),
  deleteBatch('tombstones', 'hash', `erased_at < ${CUTOFF}`),
  deleteBatch('report_workflows', 'run_id', `noted_at < ${CUTOFF} AND delete_at IS NULL`),
];

const OLD_AUDIT_ENTRIES = deleteBatch('audit_log', 'id', `at < now() - interval '1 year'`);

/** Removes what has outlived its retention. Nothing pending is ever removed. */
export class PurgeStore {
  constructor(
    private readonly db: Database,
    private readonly retentionDays: number,
  ) {}

  /** Removes one batch, and says whether there may be more. */
  async purgeBatch(): Promise<boolean> {
    await this.db.query(
      'UPDATE receivers SET previous_sealed_secret = NULL, grace_ends_at = NULL WHERE grace_ends_at < now()',
    );
    await this.db.query('DELETE FROM portal_sessions WHERE expires_at < now()');
    await this.db.query('DELETE FROM stored_replies WHERE expires_at < now()');
    for (const sql of PAST_RETENTION) {
      if ((await this.db.query(sql, [this.retentionDays])).length === BATCH) return true;
    }
    return (await this.db.query(OLD_AUDIT_ENTRIES)).length === BATCH;
  }
}
