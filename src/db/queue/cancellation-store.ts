import type { Announcer } from '../announcements/announcer.js';
import type { Database } from '../connection/database.js';
import { WALK_START, type WalkPlace } from '../paging.js';
import { statement } from '../statement.js';
import { isMissed } from '../journal/undelivered.js';

/** Few enough that a send which needs one of their rows hardly waits. */
export const CANCEL_BATCH = 500;

/**
 * Cancels those of these deliveries that are pending, and leaves their workflows to the canceller. A send under way keeps
 * its row in the queue: it still counts toward the caps, and still journals its true outcome.
 */
export const cancel = statement(`
  WITH cancelled AS (
    UPDATE deliveries d SET
      status = 'cancelled', changed_at = now(), is_undelivered = ${isMissed('d')},
      has_workflow = coalesce((SELECT has_workflow FROM queue WHERE delivery_id = d.id), false)
    WHERE id = ANY (ARRAY(SELECT id FROM deliveries WHERE id = ANY ($ids) ORDER BY id FOR NO KEY UPDATE))
      AND (status = 'pending') IS TRUE
    RETURNING id, event_id, receiver_id, trigger
  ), jobs AS MATERIALIZED (
    SELECT delivery_id AS id, state, has_workflow FROM queue WHERE delivery_id = ANY (ARRAY(SELECT id FROM cancelled)) FOR UPDATE
  ), under_way AS (
    UPDATE queue SET state = 'cancelled' WHERE delivery_id = ANY (ARRAY(SELECT id FROM jobs WHERE state = 'sending'))
  ), others AS (
    DELETE FROM queue WHERE delivery_id = ANY (ARRAY(SELECT id FROM jobs WHERE state <> 'sending'))
  ), owed AS (
    INSERT INTO owed_cancellations (delivery_id, event_id, receiver_id, trigger)
    SELECT * FROM cancelled WHERE id IN (SELECT id FROM jobs WHERE has_workflow)
  )
  SELECT id FROM cancelled`);

/**
 * For a delivery whose workflow has been stopped. The service cancels a row before its workflow, so if the row is not
 * cancelled, an operator did this. One whose last attempt failed meanwhile stays failed.
 */
const CANCEL_STOPPED = `
  WITH stopped AS (
    UPDATE deliveries d SET
      is_stopped_by_operator = true, has_workflow = true,
      status = CASE status WHEN 'pending' THEN 'cancelled' ELSE status END,
      changed_at = CASE status WHEN 'pending' THEN now() ELSE changed_at END,
      is_undelivered = CASE status WHEN 'pending' THEN ${isMissed('d')} ELSE is_undelivered END
    WHERE id = $1 AND status IN ('pending', 'failed') RETURNING 1
  )
  DELETE FROM queue WHERE delivery_id = $1 AND (SELECT count(*) FROM stopped) >= 0`;

const walkPending = statement(`
  SELECT id, created_at::text AS at, seq FROM deliveries
  WHERE receiver_id = $receiverId AND status = 'pending' AND (created_at, seq) > ($at, $seq)
  ORDER BY created_at, seq LIMIT ${CANCEL_BATCH}`);

/** Cancels deliveries: first their rows, then their workflows. Both steps survive a crash. */
export class CancellationStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  /** Only for a disabled receiver, to which nothing is added any more. */
  async cancelPending(receiverId: string): Promise<void> {
    for (let place = WALK_START; ;) {
      const batch = await this.db.query<WalkPlace & { id: string }>(...walkPending({ receiverId, ...place }));
      const last = batch.at(-1);
      if (!last) break;
      await this.db.query(...cancel({ ids: batch.map(({ id }) => id) }));
      this.announcer.cancelled();
      this.announcer.leaseEnded();
      place = last;
    }
    await this.db.query('UPDATE receivers SET is_cancelling = false WHERE id = $1 AND is_cancelling', [
      receiverId,
    ]);
  }

  /** Leaves a delivery that has succeeded or failed as it is. */
  async cancelStopped(deliveryId: string): Promise<void> {
    await this.db.query(CANCEL_STOPPED, [deliveryId]);
    this.announcer.leaseEnded();
  }

  /** Takes up what a DELETE left undone when its process or the database went down. */
  async finishInterrupted(): Promise<void> {
    const receivers = await this.db.query<{ id: string }>(
      `SELECT id FROM receivers WHERE is_cancelling AND disabled_at < now() - interval '10 seconds'`,
    );
    for (const { id } of receivers) await this.cancelPending(id);
  }
}
