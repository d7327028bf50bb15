import type { DeliveryIdentity } from '../../domain/delivery.js';
import type { Announcer } from '../connection/announcer.js';
import type { Database } from '../connection/database.js';
import { JOURNAL_START, type JournalPlace } from '../connection/page.js';
import { cancelBatch } from './transitions.js';

/** One probe for each receiver that has work, however much. */
const FIND_EXPIRED = `
  SELECT receiver_id AS "receiverId", cutoff::text FROM lines, (SELECT now() - $1 * interval '1 day' AS cutoff) retention
  WHERE has_work AND cutoff > (
    SELECT created_at FROM deliveries WHERE receiver_id = lines.receiver_id AND status = 'pending'
    ORDER BY created_at, seq LIMIT 1
  )`;

/** Taking a row puts it back by a while, so that one which keeps failing stands in no other's way. */
const TAKE_OWED = `
  UPDATE owed_cancellations SET due_at = now() + interval '15 seconds'
  WHERE delivery_id = ANY (ARRAY(
    SELECT delivery_id FROM owed_cancellations WHERE due_at <= now() ORDER BY due_at LIMIT $1 FOR UPDATE SKIP LOCKED
  ))
  RETURNING delivery_id AS id, event_id AS "eventId", receiver_id AS "receiverId", trigger`;

/** Cancels deliveries in bulk: first their rows, then their workflows. Both steps survive a crash. */
export class CancellationStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly retentionDays: number,
  ) {}

  /** Only for a disabled receiver, to which nothing is added any more. */
  async cancelPending(receiverId: string): Promise<void> {
    await this.cancelCreatedBefore(receiverId, 'infinity');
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

  /** Ends the deliveries that have waited through the whole retention period. */
  async cancelExpired(): Promise<void> {
    const lines = await this.db.query<{ receiverId: string; cutoff: string }>(FIND_EXPIRED, [
      this.retentionDays,
    ]);
    for (const { receiverId, cutoff } of lines) await this.cancelCreatedBefore(receiverId, cutoff);
  }

  /** The workflows that Temporal has yet to be told to cancel. A row stays until it has been told. */
  takeOwed(limit: number): Promise<DeliveryIdentity[]> {
    return this.db.query(TAKE_OWED, [limit]);
  }

  async settle(deliveryId: string): Promise<void> {
    await this.db.query('DELETE FROM owed_cancellations WHERE delivery_id = $1', [deliveryId]);
  }

  private async cancelCreatedBefore(receiverId: string, createdBefore: string): Promise<void> {
    let place: JournalPlace | undefined = JOURNAL_START;
    while (place) {
      [place] = await this.db.query<JournalPlace>(...cancelBatch({ receiverId, createdBefore, ...place }));
      if (place) this.announcer.cancelled();
    }
  }
}
