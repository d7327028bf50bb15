import type { AttemptId, AttemptResult, JournalState } from '../../domain/activities.js';
import type { DeliveryStatus, Trigger } from '../../domain/delivery.js';
import type { Database } from '../database.js';

/** An attempt `a` as an `AttemptResult`. */
const RESULT = `json_build_object(
  'httpStatus', a.http_status, 'error', a.error, 'hint', a.hint, 'retryAfterMs', coalesce(a.retry_after_ms, 0),
  'startedAt', floor(extract(epoch FROM a.started_at) * 1000), 'durationMs', a.duration_ms, 'recorded', true)`;

/** A disabled receiver's delivery counts as cancelled even before its row says so. */
const STANDING = `
  CASE WHEN d.status = 'pending' AND r.disabled_at IS NOT NULL THEN 'cancelled' ELSE d.status END AS status,
  d.account_id AS "accountId", d.receiver_id AS "receiverId", d.event_id AS "eventId",
  d.run_id AS "runId", d.trigger, d.created_at AS "createdAt", r.url,
  coalesce(extract(epoch FROM d.lease_until - now()) * 1000, 0)::float AS "leaseLeftMs",
  (SELECT ${RESULT} FROM attempts a WHERE a.delivery_id = d.id AND a.number = $2) AS recorded`;

const READ_STANDING = `
  SELECT ${STANDING} FROM deliveries d JOIN receivers r ON r.id = d.receiver_id WHERE d.id = $1`;

/** The mark only feeds the status, so its commit does not wait for the disk. */
const BEGIN_SEND = `
  UPDATE deliveries d SET sending = true
  FROM receivers r WHERE d.id = $1 AND r.id = d.receiver_id
  RETURNING ${STANDING}, (SELECT body FROM events WHERE id = d.event_id), r.sealed_secret AS "sealedSecret",
    CASE WHEN r.grace_ends_at > now() THEN r.previous_sealed_secret END AS "previousSealedSecret",
    set_config('synchronous_commit', 'off', true)`;

/** The first result of an attempt stands. The empty update is what makes `RETURNING` give it back. */
const RECORD_ATTEMPT = `
  INSERT INTO attempts AS a
    (delivery_id, receiver_id, number, started_at, duration_ms, http_status, error, hint, retry_after_ms)
  SELECT id, receiver_id, $2, $3, $4, $5, $6, $7, $8 FROM deliveries WHERE id = $1
  ON CONFLICT (delivery_id, number) DO UPDATE SET number = a.number
  RETURNING ${RESULT} AS result`;

const STATE = `status, coalesce(ceil(extract(epoch FROM next_attempt_at - now()) * 1000), 0)::float AS "pauseMs"`;

/**
 * Copies a recorded attempt into its entry, once, and ends its turn. A success counts even after a cancellation,
 * since the receiver has the event. `$3` is the pause before the next attempt, or null after the last.
 * The receiver's health is written only when it changes, so a busy receiver's sends do not queue for its row.
 */
const FINISH_ATTEMPT = `
  WITH entry AS (
    UPDATE deliveries d SET
      attempts = a.number, http_status = a.http_status, error = a.error, last_attempt_at = a.started_at,
      status = CASE WHEN a.error IS NULL THEN 'succeeded'
                    WHEN d.status = 'pending' AND $3::float IS NULL THEN 'failed'
                    ELSE d.status END,
      next_attempt_at = CASE WHEN a.error IS NOT NULL AND d.status = 'pending'
                             THEN now() + $3 * interval '1 millisecond' END,
      changed_at = now(), queued = false, lease_until = NULL, started = true
    FROM attempts a
    WHERE d.id = $1 AND a.delivery_id = $1 AND a.number = $2 AND d.attempts < $2
    RETURNING d.*, a.error IS NULL AS succeeded, date_trunc('second', now()) AS moment
  ), health AS (
    UPDATE receiver_health SET
      last_success_at = CASE WHEN succeeded THEN moment ELSE last_success_at END,
      last_failure_at = CASE WHEN succeeded THEN last_failure_at ELSE moment END,
      failing_since = CASE WHEN NOT succeeded THEN coalesce(failing_since, moment) END
    FROM entry WHERE receiver_health.receiver_id = entry.receiver_id AND NOT is_test AND (
      succeeded <> (failing_since IS NULL)
      OR moment IS DISTINCT FROM CASE WHEN succeeded THEN last_success_at ELSE last_failure_at END
    )
  )
  SELECT ${STATE} FROM entry`;

const CANCEL = `
  UPDATE deliveries SET
    status = 'cancelled', changed_at = now(), next_attempt_at = NULL, queued = false, lease_until = NULL
  WHERE id = $1 AND (status = 'pending' OR status = 'cancelled' AND lease_until IS NOT NULL)
  RETURNING ${STATE}`;

/** Where a delivery stands before one of its attempts. */
export interface Standing {
  status: DeliveryStatus;
  accountId: string;
  receiverId: string;
  eventId: string;
  runId: string;
  trigger: Trigger;
  createdAt: Date;
  url: string;
  leaseLeftMs: number;
  /** Set when this attempt has already been made. */
  recorded: AttemptResult | null;
}

/** A standing, with what it takes to send. A pending delivery's receiver is active, and so has its secret. */
export interface Parcel extends Standing {
  sealedSecret: string;
  /** Only during a grace period. */
  previousSealedSecret: string | null;
  body: Buffer;
}

/** What the activities read and write. A missing delivery has been erased, and counts as cancelled. */
export class AttemptStore {
  constructor(private readonly db: Database) {}

  async standing({ deliveryId, number }: AttemptId): Promise<Standing | undefined> {
    return (await this.db.query<Standing>(READ_STANDING, [deliveryId, number]))[0];
  }

  async beginSend({ deliveryId, number }: AttemptId): Promise<Parcel | undefined> {
    return (await this.db.query<Parcel>(BEGIN_SEND, [deliveryId, number]))[0];
  }

  /** Returns the result that stands, which is an earlier one if the attempt was made twice. */
  async record({ deliveryId, number }: AttemptId, result: AttemptResult): Promise<AttemptResult> {
    const { startedAt, durationMs, httpStatus, error, hint, retryAfterMs } = result;
    const values = [
      deliveryId,
      number,
      new Date(startedAt),
      durationMs,
      httpStatus,
      error,
      hint,
      retryAfterMs,
    ];
    const [row] = await this.db.query<{ result: AttemptResult }>(RECORD_ATTEMPT, values);
    return row?.result ?? result;
  }

  async finish({ deliveryId, number }: AttemptId, pauseMs: number | null): Promise<JournalState> {
    const [state] = await this.db.query<JournalState>(FINISH_ATTEMPT, [deliveryId, number, pauseMs]);
    return state ?? this.state(deliveryId);
  }

  /** Leaves a delivery that has succeeded or failed as it is. */
  async cancel(deliveryId: string): Promise<JournalState> {
    const [state] = await this.db.query<JournalState>(CANCEL, [deliveryId]);
    return state ?? this.state(deliveryId);
  }

  private async state(deliveryId: string): Promise<JournalState> {
    const [state] = await this.db.query<JournalState>(`SELECT ${STATE} FROM deliveries WHERE id = $1`, [
      deliveryId,
    ]);
    return state ?? { status: 'cancelled', pauseMs: 0 };
  }
}
