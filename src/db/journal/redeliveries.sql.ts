import { AUTO_RECOVERIES } from '../../scheduling/health.js';
import { statement } from '../statement.js';
import { isHeld, isPaused, OFFER } from '../queue/facts.js';
import { mayWant } from '../receivers/selections.js';
import { wasCreatedIn } from './undelivered.js';

const BATCH = 500;

/** Puts the CTE `made` in the queue, and returns each row's id and `Offer`. */
const ENQUEUE_MADE = `
  INSERT INTO queue (delivery_id, receiver_id, account_id, seq, priority)
  SELECT id, receiver_id, account_id, seq, CASE WHEN is_test THEN 'test' ELSE 'redelivery' END FROM made
  RETURNING delivery_id AS id, ${OFFER}`;

export const insertTest = statement(`
  WITH event AS (
    INSERT INTO events (id, account_id, run_id, type, body, finished_at) VALUES ($id, $accountId, $runId, $type, $body, now())
    RETURNING id, account_id, accepted_at
  ), listed AS (
    INSERT INTO feed (event_id, account_id, accepted_at, is_test) SELECT *, true FROM event
  ), made AS (
    INSERT INTO deliveries (account_id, receiver_id, event_id, event_type, run_id, status, trigger, is_test)
    VALUES ($accountId, $to, $id, $type, $runId, 'pending', 'test', true) RETURNING *
  ) ${ENQUEUE_MADE}`);

/**
 * Redelivers these entries to receiver `$to`, oldest event first, and clears its undelivered marks for their events. The lock on the event
 * keeps the purge and erasures away. The unique index refuses a second pending delivery.
 */
export const repeat = statement(`
  WITH made AS (
    INSERT INTO deliveries
      (account_id, receiver_id, event_id, event_type, kind, run_id, status, trigger, is_test, redelivery_of, auto_recoveries)
    SELECT account_id, $to, event_id, event_type, kind, run_id, 'pending', $trigger, is_test, id,
           CASE WHEN receiver_id = $to THEN auto_recoveries + $counts::boolean::integer ELSE 0 END
    FROM deliveries d, LATERAL (SELECT accepted_at FROM events WHERE id = d.event_id AND body IS NOT NULL FOR KEY SHARE) event
    WHERE id = ANY ($ids) ORDER BY accepted_at, seq
    ON CONFLICT (event_id, receiver_id) WHERE status = 'pending' DO NOTHING
    RETURNING *
  ), superseded AS (
    UPDATE deliveries SET is_undelivered = false WHERE id = ANY (ARRAY(
      SELECT unnest((
        SELECT array_agg(id) FILTER (WHERE receiver_id = $to AND is_undelivered) FROM deliveries WHERE event_id = made.event_id
      )) FROM made
    ))
  ) ${ENQUEUE_MADE}`);

/** Gives each of the redeliveries `$made` the place in line of the cancelled job that it repeats, if that is listed. */
export const keepPlaces = statement(`
  UPDATE queue job SET seq = replaced.seq FROM unnest($id::uuid[], $seq::bigint[]) replaced (id, seq)
  JOIN deliveries d ON d.id = ANY ($made) AND d.redelivery_of = replaced.id
  WHERE job.delivery_id = ANY ($made) AND job.delivery_id = d.id`);

/** SQL for whether auto-recovery may redeliver an undelivered entry. */
export const isAutoRecoverable = (entry: string): string =>
  `(${entry}.status = 'failed' AND NOT ${entry}.is_stopped_by_operator AND ${entry}.auto_recoveries < ${AUTO_RECOVERIES})`;

/** What every walk returns of the entry `d`. The caller then asks whether the receiver wants the selected entries. */
const ENTRY = 'id, seq, event_id AS "eventId", event_type AS "eventType", kind';

/** Whether a recovery selects the entry `d`. The last condition skips an event that is already delivered or pending. */
const IS_SELECTED = `
  (
    CASE WHEN $goesByCreation THEN ${wasCreatedIn('d', 'tstzrange($since, $until)')} ELSE changed_at <@ tstzrange($since, $until) END
    AND ($error::text IS NULL OR error IS NOT DISTINCT FROM $error)
  ) <> $takesOthers::boolean
  AND CASE $asker::text WHEN 'service' THEN ${isAutoRecoverable('d')} WHEN 'platform' THEN NOT is_stopped_by_operator ELSE true END
  AND NOT (
    SELECT bool_or(same.id <> d.id AND same.status IN ('pending', 'succeeded')
                   AND ($skipsDeliveredElsewhere OR same.receiver_id IN ($to, d.receiver_id)))
    FROM deliveries same WHERE same.event_id = d.event_id
  )` as const;

/**
 * The next batch of a receiver's undelivered entries, ordered by their last change. Each row carries its `WalkPlace`.
 */
export const walkUndelivered = statement(`
  SELECT ${ENTRY}, changed_at::text AS at, coalesce(${IS_SELECTED}, false) AS "isSelected" FROM (
    SELECT * FROM deliveries WHERE is_undelivered AND receiver_id = $from
      AND (changed_at, seq) > ($at, $seq) AND changed_at < $changedBefore
    ORDER BY changed_at, seq LIMIT ${BATCH}
  ) d ORDER BY changed_at, seq`);

/**
 * The next batch of pending entries, ordered by creation. It selects those that wait for a retry, and locks their jobs
 * so that they get no lease.
 */
export const walkPending = statement(`
  SELECT ${ENTRY}, created_at::text AS at, coalesce(
    (SELECT is_retry AND lease_until IS NULL FROM queue WHERE delivery_id = d.id FOR UPDATE SKIP LOCKED) AND ${IS_SELECTED}, false
  ) AS "isSelected" FROM (
    SELECT * FROM deliveries WHERE receiver_id = $from AND status = 'pending'
      AND (created_at, seq) > ($at, $seq) AND created_at < $changedBefore
    ORDER BY created_at, seq LIMIT ${BATCH}
  ) d ORDER BY created_at, seq`);

/**
 * The next batch of delivered entries, ordered by the start of the successful attempt. If an event was delivered twice
 * in the period, only its first entry is selected.
 */
export const walkSucceeded = statement(`
  SELECT ${ENTRY}, started_at::text AS at, coalesce(
    NOT is_test AND (SELECT body IS NOT NULL FROM events WHERE id = d.event_id) AND (
      SELECT d.seq = min(seq) FILTER (WHERE receiver_id = $from AND status = 'succeeded' AND
               CASE WHEN $goesByCreation THEN created_at >= $since ELSE changed_at <@ tstzrange($since, $until) END)
         AND NOT bool_or(receiver_id = $to AND status = 'pending')
         AND NOT bool_or($skipsDeliveredElsewhere AND receiver_id <> $from AND status IN ('pending', 'succeeded'))
      FROM deliveries WHERE event_id = d.event_id
    ) AND (NOT $goesByCreation OR ${wasCreatedIn('d', 'tstzrange($since, $until)')}), false
  ) AS "isSelected" FROM (
    SELECT entry.*, started_at FROM attempts a, LATERAL (SELECT * FROM deliveries WHERE id = a.delivery_id LIMIT 1) entry
    WHERE a.receiver_id = $from AND a.error IS NULL AND started_at < $changedBefore
      AND started_at >= greatest($at::timestamptz, $since::timestamptz - interval '10 minutes') AND (started_at, seq) > ($at, $seq)
    ORDER BY started_at, seq LIMIT ${BATCH}
  ) d ORDER BY started_at, seq`);

/** The next active receivers in the order of their ids, whether each has anything undelivered, and whether it is paused or held. */
export const findReceiversToRecover = statement(`
  SELECT id, account_id AS "accountId",
         (SELECT true FROM deliveries WHERE is_undelivered AND receiver_id = r.id LIMIT 1) IS NOT NULL AS "hasUndelivered",
         ${isPaused('r')} OR ${isHeld('r')} AS "isStopped"
  FROM receivers r WHERE id > $after AND disabled_at IS NULL AND coalesce(account_id = $accountId, true)
  ORDER BY id LIMIT ${BATCH}`);

/** SQL for whether a trial redelivery may find something to send among the failures since `since`. */
export const hasEntryToTry = (receiverId: string, since: string): string => `(
  SELECT true FROM deliveries d WHERE is_undelivered AND receiver_id = ${receiverId} AND changed_at >= ${since} AND
    ${isAutoRecoverable('d')} AND ${mayWant(receiverId, 'd')}
  ORDER BY changed_at, seq LIMIT 1
) IS NOT NULL`;

/** Since when `auto_recover` would recover a receiver's failures if a delivery succeeded now. See `healthAfter`. */
export const findRecoverableSince = statement(`
  SELECT least(recover_since, CASE WHEN has_given_up THEN failing_since END) AS since FROM receiver_health
  WHERE receiver_id = $to AND (SELECT auto_recover FROM receivers WHERE id = $to)`);

export const findPending = statement(
  `SELECT FROM deliveries WHERE receiver_id = $to AND status = 'pending' ORDER BY created_at DESC LIMIT 1`,
);
