/**
 * A line is one receiver's part of the queue. It stands in a ring only while its gate is open and it has something
 * to send, so the claim never sees the others, however many they are and whatever they hold. Receivers that time
 * out have a ring of their own, since they also wait for one another. So have those with nothing but redeliveries,
 * or a recovery across many accounts would stand before everyone's new events.
 */
import { millisecondsUntil, statement } from '../connection/statement.js';
import { everyNth, gateForTurns, QUIET_SENDS, REDELIVERY_EVERY, SENDS_TIMING_OUT, sendsOf } from './gate.js';
import { BUSY, headsOf, LANE, laneOf } from './places.js';

const REFRESH_BATCH = 500;

export type Ring = 'main' | 'redeliveries' | 'timing_out';

export const QUEUE_LOCK = `pg_advisory_xact_lock(hashtext('olesa-webhooks'), hashtext('turns'))`;

/**
 * Turns are given, and lines written, under this lock. The commit does not wait for the disk: what a crash undoes
 * only leaves deliveries where they were. A bitmap scan would read a whole ring to find its first few accounts.
 */
export const LOCK_QUEUE = `
  SELECT ${QUEUE_LOCK}, set_config('synchronous_commit', 'off', true), set_config('enable_bitmapscan', 'off', true)`;

/** Asks the gate again for the lines whose deliveries have moved, or whose time has come. */
export const refreshLines = statement<{ perReceiver: number }>(`
  WITH ${BUSY}, changes AS (
    DELETE FROM line_changes WHERE id = ANY (ARRAY(SELECT id FROM line_changes ORDER BY id LIMIT ${REFRESH_BATCH}))
    RETURNING receiver_id, queued, backoff, greatest(leased, 0) AS turns_taken
  ), touched AS (
    SELECT receiver_id, sum(queued) AS queued, sum(backoff) AS backoff, sum(turns_taken) AS turns_taken FROM (
      TABLE changes
      UNION ALL
      (SELECT receiver_id, 0, 0, 0 FROM lines WHERE opens_at <= now() ORDER BY opens_at LIMIT ${REFRESH_BATCH})
    ) reasons GROUP BY receiver_id
  ), refreshed AS (
    INSERT INTO lines (receiver_id, queued, backoff, turns_taken, account_id, ring, opens_at)
    SELECT touched.*, receiver.account_id,
           CASE WHEN open_lane IS NULL THEN NULL
                WHEN is_timing_out THEN 'timing_out'
                WHEN open_lane = ${LANE.redeliveries} THEN 'redeliveries'
                ELSE 'main' END,
           opens_at
    FROM touched,
    LATERAL (SELECT account_id FROM receivers WHERE id = touched.receiver_id OFFSET 0) receiver,
    LATERAL (
      SELECT min(head.lane) FILTER (WHERE gate.room > 0 AND turn.at <= now()) AS open_lane,
             bool_or(is_timing_out) AS is_timing_out,
             min(turn.at) FILTER (WHERE turn.at > now() AND isfinite(turn.at)) AS opens_at
      FROM (${headsOf('touched.receiver_id')}) head,
           LATERAL (${gateForTurns('touched.receiver_id', `head.lane = ${LANE.tests}`)}) gate,
           LATERAL (SELECT greatest(head.next_attempt_at, gate.opens_at) AS at) turn
    ) verdict
    ON CONFLICT (receiver_id) DO UPDATE SET
      queued = lines.queued + excluded.queued, backoff = lines.backoff + excluded.backoff,
      turns_taken = lines.turns_taken + excluded.turns_taken, ring = excluded.ring, opens_at = excluded.opens_at
  )
  SELECT count(*) = ${REFRESH_BATCH} AS "hasMore" FROM changes`);

/** Drops what was learnt of a receiver's pace, for a server that is said to be mended or another. */
export const FORGET_PACE = `
  WITH forgotten AS (UPDATE paces SET send_window = NULL, not_before = NULL WHERE receiver_id = $1)
  INSERT INTO line_changes (receiver_id) VALUES ($1)`;

/** When the lines next need a look, unless something wakes the dispatcher sooner. */
export const READ_OUTLOOK = `
  SELECT (SELECT true FROM line_changes ORDER BY id LIMIT 1) IS NOT NULL AS "hasChanges",
         (SELECT ${millisecondsUntil('opens_at')} FROM lines WHERE opens_at IS NOT NULL ORDER BY opens_at LIMIT 1)
           AS "opensInMs"`;

/** Whether the end of one of this receiver's turns may let another delivery go. */
export const isTurnAwaited = (receiverId: string): string => `(
  EXISTS (${headsOf(receiverId)}) OR (SELECT true FROM lines WHERE ring IS NOT NULL ORDER BY ring LIMIT 1) IS NOT NULL
)`;

const accountsInRing = (where: string, lap: number): string => `(
  SELECT DISTINCT ON (account_id) account_id, ${lap} AS lap FROM lines
  WHERE ring = rings.ring AND account_id ${where} rings.after ORDER BY account_id LIMIT rings.length
)`;

/**
 * The CTE `candidates`: the deliveries at the head of the lines in a stretch of each ring, which begins after the
 * account that was served last. Only an account with many sends can be in a ring and get nothing, so a stretch that
 * is longer than `$limit` by their number is enough.
 */
export const CANDIDATES = `
  longest AS (
    SELECT $limit::integer + count(*) AS length FROM (
      SELECT FROM busy GROUP BY account_id HAVING sum(sends) >= least(${QUIET_SENDS}, $perAccount::integer)
    ) busy_accounts
  ), rings AS MATERIALIZED (
    SELECT ring, after, length FROM longest, json_each_text($cursors) cursors (ring, after)
    WHERE ring <> 'timing_out' OR ${SENDS_TIMING_OUT} < $forTimingOut::integer
  ), stretch AS MATERIALIZED (
    SELECT ring, accounts.*, ${sendsOf('accounts.account_id')} AS account_sends
    FROM rings, LATERAL (${accountsInRing('>', 1)} UNION ALL ${accountsInRing('<=', 2)} LIMIT rings.length) accounts
  ), in_line AS (
    SELECT stretch.*, line.receiver_id, gate.room, delivery.id, delivery.started,
           CASE WHEN gate.is_timing_out THEN gate.narrowed_at ELSE delivery.next_attempt_at END AS since,
           row_number() OVER (PARTITION BY line.receiver_id ORDER BY CASE head.lane
             WHEN ${LANE.tests} THEN 0
             WHEN ${LANE.events} THEN place_in_lane
             ELSE ${everyNth(REDELIVERY_EVERY, 'place_in_lane', 'line.turns_taken')}
           END, place_in_lane) AS place_in_line
    FROM stretch,
    LATERAL (SELECT * FROM lines WHERE ring = stretch.ring AND account_id = stretch.account_id OFFSET 0) line,
    LATERAL (${headsOf('line.receiver_id')}) head,
    LATERAL (${gateForTurns('line.receiver_id', `head.lane = ${LANE.tests}`)}) gate,
    LATERAL (
      SELECT id, started, next_attempt_at,
             row_number() OVER (ORDER BY next_attempt_at, seq ROWS CURRENT ROW) AS place_in_lane
      ${laneOf('line.receiver_id', 'head.lane')} AND next_attempt_at <= now()
      ORDER BY next_attempt_at, seq
      LIMIT greatest(least($limit::integer, gate.room, $perAccount::integer - account_sends), 0)
    ) delivery
  ), candidates AS (
    SELECT *, place_in_line + coalesce((SELECT sends FROM busy WHERE receiver_id = in_line.receiver_id), 0)
                AS receiver_load
    FROM in_line WHERE place_in_line <= room
  )`;
