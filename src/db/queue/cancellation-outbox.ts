import type { DeliveryIdentity } from '../../domain/delivery.js';
import type { Database } from '../connection/database.js';

/** Taking a row postpones it, so that a cancellation which keeps failing does not block the others. */
const TAKE_DUE = `
  UPDATE owed_cancellations SET due_at = now() + interval '15 seconds'
  WHERE delivery_id = ANY (ARRAY(
    SELECT delivery_id FROM owed_cancellations WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
  ))
  RETURNING delivery_id AS id, event_id AS "eventId", receiver_id AS "receiverId", trigger`;

/**
 * The workflows that Temporal must still be told to cancel. A row is written in the commit that cancels its delivery,
 * and is removed only after Temporal has been told, so a crash loses no cancellation.
 */
export class CancellationOutbox {
  constructor(private readonly db: Database) {}

  takeDue(limit: number): Promise<DeliveryIdentity[]> {
    return this.db.query(TAKE_DUE, [limit]);
  }

  async remove(deliveryId: string): Promise<void> {
    await this.db.query('DELETE FROM owed_cancellations WHERE delivery_id = $1', [deliveryId]);
  }
}
