/**
 * The statements that give leases and take them back. `LIMIT 1` stops the planner from turning a look-up by key into a
 * join of whole tables.
 */
import { msOf, statement, timeAt } from '../statement.js';
import { firstInLine, gateFactsOf, IS_EGRESS_DOWN, OFFER } from './facts.js';

/** The assignments that make a job wait for a lease. */
const AVAILABLE = `state = 'available', lease_until = NULL, queued_at = clock_timestamp()`;

/** The time, all current leases, and the number of the newest lease. Claims and retries both read this. */
const LOAD = `
  SELECT ${msOf('now()')} AS now, coalesce(max(newest), 0) AS "newestLease",
         coalesce(json_agg(json_strip_nulls(json_build_object(
           'receiverId', receiver_id, 'accountId', account_id, 'isRetry', is_retry, 'sends', sends, 'unbegun', unbegun,
           'throttle', (SELECT throttle FROM throttles WHERE receiver_id = busy.receiver_id),
           'isEgressDown', nullif(${IS_EGRESS_DOWN}, false)
         ))), '[]') AS busy
  FROM (
    SELECT receiver_id, account_id, is_retry, count(*) AS sends, count(*) FILTER (WHERE state = 'leased') AS unbegun,
           max(lease_number) AS newest
    FROM queue WHERE lease_until > now() GROUP BY receiver_id, account_id, is_retry
  ) busy`;

const JOB = `json_build_object(
  'id', delivery_id, 'priority', job.priority, 'isRetry', job.is_retry, 'seq', job.seq,
  'availableAt', ${msOf('available_at')}
)`;

/**
 * How many leases wait for a worker, per sending process. A lease is not counted if it is older than 250 ms or its
 * receiver has a rate limit or a throttle, because it may be waiting for DNS or for its slot instead.
 */
const STARTING_FOR_EACH_SENDER = `(
  SELECT count(*)::float / (SELECT greatest(count(*), 1) FROM processes WHERE expires_at > now() AND is_sender)
  FROM queue job WHERE lease_until > now() + ($leaseMs - 250) * interval '1 ms' AND state = 'leased'
    AND (SELECT max_per_minute FROM receivers WHERE id = job.receiver_id) IS NULL
    AND (SELECT throttle FROM throttles WHERE receiver_id = job.receiver_id) IS NULL
)` as const;

const WAITING_OF_KIND = `
  SELECT * FROM queue
  WHERE receiver_id = listed.id AND state = 'available' AND priority = kind.priority AND is_retry = kind.is_retry
    AND available_at >= ${timeAt('floor(from_ms - 1)')}`;

/**
 * Each kind of job is read separately, so that a backlog of one kind does not hide another kind. For a receiver in a
 * timeout streak, the newest first attempt is read too. Of an ordered receiver's line, only the first job is read.
 */
const WAITING = `
  SELECT job.*
  FROM (VALUES ('test', false), ('event', false), ('event', true), ('redelivery', false), ('redelivery', true))
    kind (priority, is_retry),
  LATERAL (
    (${WAITING_OF_KIND} ORDER BY available_at, seq LIMIT $depth)
    UNION (
      ${WAITING_OF_KIND} AND NOT kind.is_retry AND (SELECT throttle ? 'streak' FROM throttles WHERE receiver_id = listed.id)
      ORDER BY available_at DESC, seq DESC LIMIT 1
    )
  ) job
  WHERE kind.priority = 'test' OR facts -> 'isOrdered' IS NULL
  UNION ALL
  SELECT * FROM (${firstInLine('listed.id', `(facts ->> 'firstSeq')::bigint`)}) first WHERE state = 'available'` as const;

/** `OFFSET 0` makes PostgreSQL work out the facts once, and not at each use. */
export const readForClaim = statement(`
  SELECT load.*, ${STARTING_FOR_EACH_SENDER} AS starting, (
    SELECT coalesce(json_agg(json_build_object(
      'receiverId', id, 'accountId', account_id, 'facts', facts,
      'jobs', (SELECT coalesce(json_agg(${JOB} ORDER BY available_at, seq), '[]') FROM (${WAITING}) job)
    ) ORDER BY place), '[]')
    FROM unnest($receiverId::uuid[], $accountId::text[], $from::float[]) WITH ORDINALITY listed (id, account_id, from_ms, place),
    LATERAL (SELECT ${gateFactsOf('listed.id')} AS facts OFFSET 0) gate
  ) AS candidates
  FROM (${LOAD}) load`);

/** Reads each of these jobs as a separate `Candidate`. */
export const readForRetries = statement(`
  SELECT load.*, (
    SELECT coalesce(json_agg(json_build_object(
      'id', delivery_id, 'receiverId', receiver_id, 'accountId', account_id, 'facts', ${gateFactsOf('job.receiver_id')},
      'jobs', json_build_array(${JOB}), 'hasLease', coalesce(lease_until > now(), false)
    ) ORDER BY available_at), '[]')
    FROM queue job WHERE delivery_id = ANY ($ids) AND state <> 'cancelled'
  ) AS candidates
  FROM (${LOAD}) load`);

/** The commit does not wait for the disk. If a crash loses it, the jobs simply wait for a lease again. */
export const LOCK_LEASES = `
  SELECT pg_advisory_xact_lock(hashtext('olesa-webhooks'), hashtext('leases')), set_config('synchronous_commit', 'off', true)`;

/** Leases the jobs of the CTE `free`, and returns each as a `Lease`. */
const LEASE_FREE = `
  leased AS (
    UPDATE queue SET
      state = 'leased', lease_until = now() + $leaseMs * interval '1 ms', lease_number = nextval('lease_numbers'),
      has_workflow = has_workflow OR NOT $sendsFirsts
    WHERE delivery_id = ANY (ARRAY(SELECT id FROM free))
    RETURNING delivery_id AS id, stalled_since
  )
  SELECT id, has_workflow AS "hasWorkflow", stalled_since IS NOT NULL AS "isStalled", entry.*
  FROM free JOIN leased USING (id), LATERAL (
    SELECT account_id AS "accountId", receiver_id AS "receiverId", event_id AS "eventId", run_id AS "runId", trigger,
           is_test AS "isTest", attempts, (
             SELECT origin FROM receivers r WHERE id = d.receiver_id AND max_per_minute IS NULL
               AND (SELECT throttle FROM throttles WHERE receiver_id = r.id) IS NULL
           ), (SELECT octet_length(body) FROM events WHERE id = d.event_id) AS "bodyBytes"
    FROM deliveries d WHERE id = free.id LIMIT 1
  ) entry` as const;

/**
 * Leases jobs. Run it under `LOCK_LEASES`. It leases nothing if any lease was given after the caller's read. So the
 * caps hold over all processes, and no process has to hold the lock while it decides.
 */
export const lease = statement(`
  WITH free AS MATERIALIZED (
    SELECT delivery_id AS id, has_workflow FROM queue
    WHERE delivery_id = ANY ($ids) AND state <> 'cancelled' AND available_at <= now() AND (lease_until > now()) IS NOT TRUE
      AND NOT EXISTS (SELECT FROM queue WHERE lease_until > now() AND lease_number > $newestLease)
    FOR UPDATE SKIP LOCKED
  ), ${LEASE_FREE}`);

/**
 * Leases these events' new jobs, as far as `$room` allows: see `instantRoom`. Run it under `LOCK_LEASES`. A receiver with
 * any gate fact is left to the claims, so that only gate.ts knows what those facts mean.
 */
export const leaseInstantly = statement(`
  WITH busy AS MATERIALIZED (SELECT account_id FROM queue WHERE lease_until > now()), new AS (
    SELECT d.id, (SELECT count(*) FROM busy) + row_number() OVER (ORDER BY d.seq) AS total,
           (SELECT count(*) FROM busy WHERE account_id = d.account_id)
             + row_number() OVER (PARTITION BY d.account_id ORDER BY d.seq) AS sends
    FROM deliveries d WHERE event_id = ANY ($eventIds) AND trigger = 'event' AND attempts = 0
      AND ${gateFactsOf('d.receiver_id')}::jsonb - 'lastSendAt' = '{"isDisabled": false, "isHeld": false, "isPaused": false}'
  ), free AS MATERIALIZED (
    SELECT delivery_id AS id, has_workflow FROM queue
    WHERE delivery_id = ANY (ARRAY(SELECT id FROM new WHERE total <= ($room::integer[])[sends]))
      AND (state = 'available' AND NOT has_workflow AND stalled_since IS NULL) IS TRUE
    FOR UPDATE SKIP LOCKED
  ), ${LEASE_FREE}`);

export const renew = statement(`
  UPDATE queue SET state = 'leased', lease_until = now() + $leaseMs * interval '1 ms'
  WHERE delivery_id = ANY ($ids) AND state IN ('leased', 'sending') AND (lease_until > now()) IS TRUE
  RETURNING delivery_id AS id`);

/** Queues a retry that got no lease, unless a dispatcher has leased it meanwhile. */
export const joinQueue = statement(`
  UPDATE queue SET ${AVAILABLE}, has_workflow = true
  WHERE delivery_id = ANY ($ids) AND state <> 'cancelled' AND (lease_until > now()) IS NOT TRUE
  RETURNING ${OFFER}`);

/** Returns a job to its old place in the queue, because the gate closed before it could connect. */
export const stepBack = statement(`
  WITH cancelled AS (DELETE FROM queue WHERE delivery_id = $deliveryId AND state = 'cancelled')
  UPDATE queue SET ${AVAILABLE}
  WHERE delivery_id = $deliveryId AND state IN ('leased', 'sending')
  RETURNING ${OFFER}`);

export const readStalledMs = statement(
  `SELECT coalesce(${msOf('now() - stalled_since')}, 0) AS ms FROM queue WHERE delivery_id = $deliveryId`,
);

/**
 * Queues a job with a delay, after a fault of ours. Only the sender may do this to a send that has begun, because only
 * the sender knows that the send is over.
 */
export const stall = statement(`
  UPDATE queue SET
    ${AVAILABLE}, has_workflow = $hasWorkflow, stalled_since = coalesce(stalled_since, now()),
    available_at = greatest(available_at, now() + $delayMs * interval '1 ms')
  WHERE delivery_id = $deliveryId AND (state = 'leased' OR $isSender AND state <> 'cancelled')
    AND (SELECT attempts FROM deliveries WHERE id = $deliveryId) = $number - 1
  RETURNING ${OFFER}`);

/** Queues the jobs whose leases have lapsed, and these receivers' jobs whose backoffs Temporal has not ended in time. */
export const requeueOverdue = statement(`
  WITH lapsed AS (
    SELECT delivery_id, state FROM queue WHERE lease_until < now() ORDER BY lease_until LIMIT $limit FOR UPDATE SKIP LOCKED
  ), overslept AS (
    SELECT delivery_id FROM queue
    WHERE receiver_id = ANY ($receiverIds) AND state = 'backoff' AND available_at < now() - $overdueMs * interval '1 ms'
    LIMIT $limit FOR UPDATE SKIP LOCKED
  ), cancelled AS (
    DELETE FROM queue WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM lapsed WHERE state = 'cancelled'))
  )
  UPDATE queue SET ${AVAILABLE}
  WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM lapsed WHERE state <> 'cancelled' UNION ALL TABLE overslept))
  RETURNING ${OFFER}`);
