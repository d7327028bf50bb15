import type { DeliveryIdentity } from '../../domain/delivery.js';
import type { Database } from '../database.js';
import { JOURNAL_START, type JournalPlace } from '../page.js';
import { notify } from '../wakeups.js';

/**
 * Few enough that a send which needs one of these rows hardly waits. Leases stay: a send under way still counts
 * toward the caps, and still journals its true outcome.
 */
const CANCEL_BATCH = `
  WITH cancelled AS (
    UPDATE deliveries SET status = 'cancelled', queued = false, next_attempt_at = NULL, changed_at = now()
    WHERE id = ANY (ARRAY(
      SELECT id FROM deliveries WHERE receiver_id = $1 AND status = 'pending' AND (created_at, seq) > ($2, $3)
      ORDER BY created_at, seq LIMIT 500 FOR NO KEY UPDATE
    ))
    RETURNING id, event_id, receiver_id, trigger, started, created_at, seq
  ), owed AS (
    INSERT INTO owed_cancellations SELECT id, event_id, receiver_id, trigger FROM cancelled WHERE started
  )
  SELECT created_at::text AS "createdAt", seq, ${notify('olesa_cancel')}
  FROM cancelled ORDER BY cancelled.created_at DESC, seq DESC LIMIT 1`;

/** Cancels a disabled receiver's deliveries: first their rows, then their workflows. Both steps survive a crash. */
export class CancellationStore {
  constructor(private readonly db: Database) {}

  /** Only for a disabled receiver, to which nothing is added any more. */
  async cancelPending(receiverId: string): Promise<void> {
    let place: JournalPlace | undefined = JOURNAL_START;
    while (place)
      [place] = await this.db.query<JournalPlace>(CANCEL_BATCH, [receiverId, place.createdAt, place.seq]);
    await this.db.query('UPDATE receivers SET is_cancelling = false WHERE id = $1 AND is_cancelling', [
      receiverId,
    ]);
  }

  /** Takes up what a DELETE left undone when its process or the database went down. */
  async finishInterrupted(): Promise<void> {
    const receivers = await this.db.query<{ id: string }>(
      `SELECT id FROM receivers WHERE is_cancelling AND disabled_at < now() - interval '10 seconds'`,
    );
    for (const { id } of receivers) await this.cancelPending(id);
  }

  /** The workflows that Temporal has yet to be told to cancel. A row stays until it has been told. */
  owed(limit: number): Promise<DeliveryIdentity[]> {
    return this.db.query(
      `SELECT delivery_id AS id, event_id AS "eventId", receiver_id AS "receiverId", trigger
       FROM owed_cancellations LIMIT $1`,
      [limit],
    );
  }

  async settle(deliveryId: string): Promise<void> {
    await this.db.query('DELETE FROM owed_cancellations WHERE delivery_id = $1', [deliveryId]);
  }
}
