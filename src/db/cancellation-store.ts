import type { DeliveryIdentity } from '../domain/delivery.js';
import type { Database } from './database.js';

/** The workflows that Temporal has yet to be told to cancel. A row stays until it has been told. */
export class CancellationStore {
  constructor(private readonly db: Database) {}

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
