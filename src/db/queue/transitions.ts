/**
 * Every statement that moves a delivery. A new one is queued; `docs/architecture.md` draws the rest.
 * A trigger notes each move for the lines, so none of these has to.
 */
import type { AttemptId } from '../../domain/activities.js';
import type { JournalPlace } from '../page.js';
import { milliseconds, millisecondsUntil, statement } from '../statement.js';
import { ADMITTED, gateForTurns, sendsOf, type SharedCaps } from './gate.js';
import { endOf, NOTICES_DUE, UPDATE_HEALTH } from './health.js';
import { CANDIDATES, isTurnAwaited, type Ring } from './lines.js';
import { BUSY, headsOf, IN_BACKOFF, IS_PENDING, isIn } from './places.js';

const TO_QUEUED = 'queued = true, lease_until = NULL';
const TO_CANCELLED = `status = 'cancelled', queued = false, next_attempt_at = NULL, changed_at = now()`;
const LEASE_END = `now() + ${milliseconds('$leaseMs')}`;

/** How late Temporal may be in ending a backoff before the delivery is looked into. */
const OVERDUE_AFTER = `interval '10 seconds'`;

/** A delivery as a `JournalState`. */
export const JOURNAL_STATE = `status, coalesce(ceil(${millisecondsUntil('next_attempt_at')}), 0) AS "pauseMs"`;

interface Admission extends SharedCaps {
  leaseMs: number;
  turnsGiven: number;
}

export interface Claim extends Admission {
  limit: number;
  /** The account that was served last in each ring. */
  cursors: Record<Ring, string>;
}

/** queued → leased, for as many as the gate admits. */
export const claim = statement<Claim>(`
  WITH ${BUSY}, ${CANDIDATES}, ${ADMITTED},
  chosen AS MATERIALIZED (SELECT id, started, ring, place FROM admitted ORDER BY place LIMIT $limit),
  leased AS (
    UPDATE deliveries SET queued = false, started = true, sending = false, lease_until = ${LEASE_END}
    WHERE id = ANY (ARRAY(
      SELECT still.id FROM chosen, LATERAL (
        SELECT id, queued FROM deliveries WHERE id = chosen.id OFFSET 0 FOR NO KEY UPDATE SKIP LOCKED
      ) still WHERE still.queued
    ))
    RETURNING id, account_id, receiver_id, event_id, run_id, trigger, is_test, attempts, stalled_since
  )
  SELECT id, account_id AS "accountId", receiver_id AS "receiverId", event_id AS "eventId", run_id AS "runId",
         trigger, is_test AS "isTest", attempts, chosen.started, stalled_since IS NOT NULL AS "isStalled", ring
  FROM leased JOIN chosen USING (id) ORDER BY place`);

/**
 * backoff → leased if the gate admits it and no more urgent lane is waiting, and otherwise → queued.
 * A lease that still holds is renewed.
 */
export const wake = statement<Admission & { deliveryId: string }>(`
  WITH ${BUSY}, mine AS MATERIALIZED (
    SELECT id, account_id, receiver_id, is_test, delivery_lane(is_test, trigger) AS lane,
           coalesce(lease_until > now(), false) AS is_leased
    FROM deliveries WHERE id = $deliveryId AND ${IS_PENDING} FOR NO KEY UPDATE
  ), candidates AS (
    SELECT mine.account_id, ${sendsOf('mine.account_id')} AS account_sends,
           CASE WHEN gate.is_timing_out THEN 'timing_out' ELSE 'main' END AS ring, 1 AS receiver_load, now() AS since, 1 AS lap
    FROM mine, LATERAL (${gateForTurns('mine.receiver_id', 'mine.is_test')}) gate
    WHERE gate.room > 0 AND NOT EXISTS (
      SELECT FROM (${headsOf('mine.receiver_id')}) head WHERE head.lane < mine.lane AND head.next_attempt_at <= now()
    )
  ), ${ADMITTED}, verdict AS MATERIALIZED (SELECT is_leased OR EXISTS (TABLE admitted) AS granted FROM mine)
  UPDATE deliveries SET
    started = true, sending = false, queued = NOT granted, lease_until = CASE WHEN granted THEN ${LEASE_END} END
  FROM verdict WHERE id = $deliveryId
  RETURNING granted`);

/** leased → queued, in its old place: the gate closed before it could connect. */
export const stepBack = statement<{ deliveryId: string }>(`
  UPDATE deliveries SET ${TO_QUEUED} WHERE id = $deliveryId AND ${isIn('leased')}`);

export interface Stall extends AttemptId {
  /** Whether it has a workflow. */
  started: boolean;
  /** Only the sender itself knows that a send which has begun is over. */
  isSender: boolean;
}

/** → queued after a fault of ours, to be offered again after a tenth of the time that it has been stalled. */
export const stall = statement<Stall>(`
  UPDATE deliveries SET ${TO_QUEUED}, started = $started, stalled_since = coalesce(stalled_since, now()),
    next_attempt_at = now() + least(greatest((now() - stalled_since) / 10, '250 ms'), '10 s')
  WHERE id = $deliveryId AND ${IS_PENDING} AND attempts = $number - 1
    AND ($isSender OR lease_until IS NOT NULL AND NOT sending)`);

/** leased → queued when the lease has lapsed, and backoff → queued when Temporal has not ended it. */
export const requeueOverdue = statement<{ limit: number }>(`
  WITH lapsed AS (
    SELECT id FROM deliveries WHERE lease_until < now()
    ORDER BY lease_until LIMIT $limit FOR NO KEY UPDATE SKIP LOCKED
  ), overslept AS (
    SELECT id FROM deliveries WHERE ${IN_BACKOFF} AND next_attempt_at < now() - ${OVERDUE_AFTER}
    ORDER BY next_attempt_at LIMIT $limit FOR NO KEY UPDATE SKIP LOCKED
  )
  UPDATE deliveries SET queued = (status = 'pending'), lease_until = NULL
  WHERE id = ANY (ARRAY(TABLE lapsed UNION ALL TABLE overslept))
  RETURNING 1`);

export interface AttemptEnding extends AttemptId {
  backoffMs: number | null;
  probeEveryMs: number;
}

/**
 * leased → backoff, or → finished when the attempt succeeded or `backoffMs` is null. It copies a recorded attempt
 * into its entry, once. A success counts even after a cancellation, since the receiver has the event.
 * Where a notice is due it does nothing, unless the caller's transaction will write that notice.
 */
export const finishAttempt = statement<AttemptEnding & { willTell: boolean }>(`
  WITH entry AS (
    UPDATE deliveries d SET
      attempts = a.number, http_status = a.http_status, error = a.error, last_attempt_at = a.started_at,
      status = CASE WHEN a.error IS NULL THEN 'succeeded'
                    WHEN d.status = 'pending' AND $backoffMs::float IS NULL THEN 'failed'
                    ELSE d.status END,
      next_attempt_at = CASE WHEN a.error IS NOT NULL AND d.status = 'pending'
                             THEN now() + ${milliseconds('$backoffMs')} END,
      changed_at = CASE WHEN d.status = 'cancelled' AND a.error IS NOT NULL THEN d.changed_at ELSE now() END,
      queued = false, lease_until = NULL, started = true, stalled_since = NULL
    FROM attempts a
    WHERE d.id = $deliveryId AND a.delivery_id = $deliveryId AND a.number = $number AND d.attempts < $number
      AND ($willTell OR NOT EXISTS (SELECT FROM (${NOTICES_DUE}) due WHERE notices <> '{}'))
    RETURNING d.*, a.hint, ${endOf('a')} AS ended_at
  ), ${UPDATE_HEALTH}
  SELECT ${JOURNAL_STATE}, ${isTurnAwaited('entry.receiver_id')} AS "isAwaited" FROM entry`);

/**
 * → finished, for a delivery whose workflow has been stopped. Its lease ends too. The service cancels a row before its
 * workflow, so if the row is not cancelled, an operator did this. One whose last attempt failed meanwhile stays failed.
 */
export const cancelStopped = statement<{ deliveryId: string }>(`
  UPDATE deliveries SET
    is_stopped_by_operator = is_stopped_by_operator OR status <> 'cancelled',
    status = CASE status WHEN 'pending' THEN 'cancelled' ELSE status END,
    changed_at = CASE status WHEN 'pending' THEN now() ELSE changed_at END,
    queued = false, next_attempt_at = NULL, lease_until = NULL
  WHERE id = $deliveryId AND status <> 'succeeded'
  RETURNING ${JOURNAL_STATE}`);

/** SQL that leaves the canceller the workflows of these deliveries, for those that have one. */
export const oweCancellations = (deliveries: string): string => `
  INSERT INTO owed_cancellations (delivery_id, event_id, receiver_id, trigger)
  SELECT id, event_id, receiver_id, trigger FROM ${deliveries} WHERE started`;

/** Whether a delivery has failed an attempt, and has no turn for the next. */
export const AWAITS_RETRY = `(status IS NOT DISTINCT FROM 'pending' AND attempts > 0 AND lease_until IS NULL)`;

/** → finished, as the CTE `cancelled`, for those of `ids` that wait for a retry and are redelivered in its place. */
export const cancelRetries = (ids: string): string => `
  cancelled AS (
    UPDATE deliveries SET ${TO_CANCELLED} WHERE id = ANY (ARRAY(${ids})) AND ${AWAITS_RETRY} RETURNING *
  ), owed AS (${oweCancellations('cancelled')})`;

export interface CancelBatch extends JournalPlace {
  receiverId: string;
  createdBefore: string;
}

/**
 * → finished, for a receiver's next pending deliveries in journal order, and their workflows are owed a cancellation.
 * They are few enough that a send which needs one of their rows hardly waits. Leases stay: a send under way still
 * counts toward the caps, and still journals its true outcome. Returns the last one's place.
 */
export const cancelBatch = statement<CancelBatch>(`
  WITH cancelled AS (
    UPDATE deliveries SET ${TO_CANCELLED}
    WHERE id = ANY (ARRAY(
      SELECT id FROM deliveries
      WHERE receiver_id = $receiverId AND status = 'pending'
        AND (created_at, seq) > ($createdAt, $seq) AND created_at < $createdBefore
      ORDER BY created_at, seq LIMIT 500 FOR NO KEY UPDATE
    ))
    RETURNING id, event_id, receiver_id, trigger, started, created_at, seq
  ), owed AS (${oweCancellations('cancelled')})
  SELECT created_at::text AS "createdAt", seq FROM cancelled ORDER BY cancelled.created_at DESC, seq DESC LIMIT 1`);
