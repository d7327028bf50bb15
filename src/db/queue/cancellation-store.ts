import { linesMoved, type Vacated } from '../../scheduling/ready-list.js';
import type { Announcer } from '../announcements/announcer.js';
import type { Database } from '../connection/database.js';
import { WALK_START, type WalkPlace } from '../paging.js';
import { statement } from '../statement.js';
import { isMissed } from '../journal/undelivered.js';
import { vacatedBy } from './facts.js';

/** A batch is small, so that a send which needs one of its rows does not wait long. */
export const CANCEL_BATCH = 500;

/** A row that `cancel` returns. `seq` is the place that its job had. */
export interface Cancelled extends Vacated {
  id: string;
  seq: string;
}

/**
 * Cancels the given deliveries that are still pending, and puts their workflows in the cancellation outbox. A send
 * under way keeps its job, so that it still counts toward the caps and its real outcome is journalled.
 */
export const cancel = statement(`
  WITH cancelled AS (
    UPDATE deliveries d SET
      status = 'cancelled', changed_at = now(), is_undelivered = ${isMissed('d')},
      has_workflow = coalesce((SELECT has_workflow FROM queue WHERE delivery_id = d.id), false)
    WHERE id = ANY (ARRAY(SELECT id FROM deliveries WHERE id = ANY ($ids) ORDER BY id FOR NO KEY UPDATE))
      AND (status = 'pending') IS TRUE
    RETURNING id, event_id, receiver_id, account_id, trigger, (SELECT seq FROM queue WHERE delivery_id = d.id)
  ), jobs AS MATERIALIZED (
    SELECT delivery_id AS id, state, has_workflow FROM queue
    WHERE delivery_id = ANY (ARRAY(SELECT id FROM cancelled)) FOR UPDATE
  ), under_way AS (
    UPDATE queue SET state = 'cancelled' WHERE delivery_id = ANY (ARRAY(SELECT id FROM jobs WHERE state = 'sending'))
  ), others AS (
    DELETE FROM queue WHERE delivery_id = ANY (ARRAY(SELECT id FROM jobs WHERE state <> 'sending'))
  ), owed AS (
    INSERT INTO owed_cancellations (delivery_id, event_id, receiver_id, trigger)
    SELECT id, event_id, receiver_id, trigger FROM cancelled WHERE id IN (SELECT id FROM jobs WHERE has_workflow)
  )
  SELECT id, seq, ${vacatedBy('cancelled')} FROM cancelled`);

/**
 * Cancels a delivery whose workflow was stopped. The service always cancels the row before the workflow, so if the row
 * is not cancelled yet, an operator stopped the workflow. A delivery whose last attempt failed meanwhile stays failed.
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
  DELETE FROM queue WHERE delivery_id = $1 AND (SELECT count(*) FROM stopped) >= 0 RETURNING ${vacatedBy('queue')}`;

const walkPending = statement(`
  SELECT id, created_at::text AS at, seq FROM deliveries
  WHERE receiver_id = $receiverId AND status = 'pending' AND (created_at, seq) > ($at, $seq)
  ORDER BY created_at, seq LIMIT ${CANCEL_BATCH}`);

/** Cancels deliveries in the database. Their workflows are cancelled later, through the `CancellationOutbox`. */
export class CancellationStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  /** Call this only for a disabled receiver, which can get no new deliveries. */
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

  /** Does not change the status of a delivery that has succeeded or failed. */
  async cancelStopped(deliveryId: string): Promise<void> {
    this.announcer.offered(linesMoved(await this.db.query<Vacated>(CANCEL_STOPPED, [deliveryId])));
    this.announcer.leaseEnded();
  }

  /** Finishes the cancelling that a DELETE left undone when its process or the database went down. */
  async finishInterrupted(): Promise<void> {
    const receivers = await this.db.query<{ id: string }>(
      `SELECT id FROM receivers WHERE is_cancelling AND disabled_at < now() - interval '10 seconds'`,
    );
    for (const { id } of receivers) await this.cancelPending(id);
  }
}
