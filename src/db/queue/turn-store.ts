import type { SendCaps, Turn } from '../../domain/delivery.js';
import { CLAIM_TURNS, QUIET_SENDS } from './claim-turns.sql.js';
import type { Database } from '../database.js';
import { notify } from '../wakeups.js';

/** How late Temporal may be in ending a pause before the delivery is looked into. */
const OVERDUE_AFTER = `interval '10 seconds'`;

/**
 * A cap less its reserve. A receiver's and an account's reserve is for retries as they wake, since one that has to
 * join the queue costs Temporal twice as much. The total's is for quiet accounts, however many others hang.
 */
const lessReserve = (cap: number): number => Math.ceil((cap * 7) / 8);

/** Hidden from the planner, which would else scan an index of all pending rows when it believes them few. */
const IS_PENDING = `status IS NOT DISTINCT FROM 'pending'`;

/** Renews a turn, or takes one if the caps leave room. Otherwise the delivery joins the queue. */
const TAKE_TURN = `
  WITH mine AS MATERIALIZED (
    SELECT id, account_id, receiver_id, lease_until > now() AS held FROM deliveries
    WHERE id = $1 AND ${IS_PENDING} FOR NO KEY UPDATE
  ), verdict AS MATERIALIZED (
    SELECT id, coalesce(held, false) OR (
      SELECT coalesce(sum(sends) FILTER (WHERE busy.receiver_id = mine.receiver_id), 0) < $2
         AND coalesce(sum(sends) FILTER (WHERE busy.account_id = mine.account_id), 0) < $3
         AND coalesce(sum(sends), 0) < CASE
               WHEN sum(sends) FILTER (WHERE busy.account_id = mine.account_id) >= ${QUIET_SENDS} THEN $4::integer
               ELSE $5::integer END
      FROM lock_and_count_sends() busy
    ) AS granted FROM mine
  )
  UPDATE deliveries d SET
    started = true, sending = false, queued = NOT granted,
    lease_until = CASE WHEN granted THEN now() + $6 * interval '1 millisecond' END
  FROM verdict WHERE d.id = $1
  RETURNING granted, CASE WHEN NOT granted THEN ${notify('olesa_queue')} END`;

/** Only while the turn is unused: a start that timed out may have gone through all the same. */
const RETURN_TURN = `
  UPDATE deliveries SET queued = true, lease_until = NULL, started = $3
  WHERE id = $1 AND ${IS_PENDING} AND attempts = $2 AND lease_until IS NOT NULL AND NOT sending`;

const REQUEUE_OVERDUE = `
  WITH lapsed AS (
    SELECT id FROM deliveries WHERE lease_until < now()
    ORDER BY lease_until LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
  ), overslept AS (
    SELECT id FROM deliveries
    WHERE status = 'pending' AND NOT queued AND lease_until IS NULL AND next_attempt_at < now() - ${OVERDUE_AFTER}
    ORDER BY next_attempt_at LIMIT $1 FOR NO KEY UPDATE SKIP LOCKED
  )
  UPDATE deliveries SET queued = (status = 'pending'), lease_until = NULL
  WHERE id = ANY (ARRAY(SELECT id FROM lapsed UNION ALL SELECT id FROM overslept))
  RETURNING ${notify('olesa_queue')}`;

/**
 * The queue of deliveries, and their turns to send. A turn is a lease on the delivery's row, so the caps hold
 * over all processes, and what a crash leaves behind lapses by itself.
 */
export class TurnStore {
  constructor(
    private readonly db: Database,
    private readonly caps: SendCaps,
    private readonly leaseMs: number,
  ) {}

  /** Turns in the order they were given. Pass the last one's account as `afterAccount` next time. */
  claim(afterAccount: string, limit: number): Promise<Turn[]> {
    const { perReceiver, perAccount, total } = this.caps;
    const caps = [lessReserve(perReceiver), lessReserve(perAccount), lessReserve(total), total];
    return this.db.query<Turn>(CLAIM_TURNS, [afterAccount, limit, ...caps, this.leaseMs]);
  }

  /** For a workflow that woke by itself, after a pause. Undefined when the delivery is no longer pending. */
  async take(deliveryId: string): Promise<'granted' | 'queued' | undefined> {
    const { perReceiver, perAccount, total } = this.caps;
    const caps = [perReceiver, perAccount, lessReserve(total), total];
    const [row] = await this.db.query<{ granted: boolean }>(TAKE_TURN, [deliveryId, ...caps, this.leaseMs]);
    return row && (row.granted ? 'granted' : 'queued');
  }

  async giveBack({ id, attempts, started }: Turn): Promise<void> {
    await this.db.query(RETURN_TURN, [id, attempts, started]);
  }

  async anyQueued(): Promise<boolean> {
    const rows = await this.db.query('SELECT FROM deliveries WHERE queued ORDER BY account_id LIMIT 1');
    return rows.length > 0;
  }

  /** Queues again the deliveries whose turn lapsed or whose pause should have ended, and counts them. */
  async requeueOverdue(limit: number): Promise<number> {
    return (await this.db.query(REQUEUE_OVERDUE, [limit])).length;
  }
}
