/** Steps through the accounts that have a queue, in order, at one index probe each however long it is. */
function queuedAccounts(name: string, after: string): string {
  return `${name} (account_id) AS (
    (SELECT account_id FROM deliveries WHERE queued AND account_id > ${after} ORDER BY account_id LIMIT 1)
    UNION ALL
    SELECT next.account_id FROM ${name} previous, LATERAL (
      SELECT account_id FROM deliveries WHERE queued AND account_id > previous.account_id
      ORDER BY account_id LIMIT 1
    ) next
  )`;
}

/** An account with no more sends than this may use the reserve, the part of the total that busy ones may not. */
export const QUIET_SENDS = 4;

/**
 * Gives turns to at most $2 queued deliveries, within the caps per receiver ($3), per account ($4) and in all
 * ($5, or $6 with the reserve), each for $7 milliseconds.
 *
 * The account with the fewest sends under way goes first, and within it the receiver with the fewest. Equal
 * accounts go in a ring that begins after $1. Only busy accounts can be at a cap, so a stretch of the ring that
 * is longer than $2 by their number holds all that can be served: the cost does not grow with the backlog.
 *
 * The statistics usually describe an empty queue, under which any index looks as good as another. `BETWEEN` for
 * equality, and `OFFSET 0`, leave the planner only the one that stays fast when a backlog comes.
 *
 * The commit does not wait for the disk: a claim that a crash undoes only leaves its deliveries queued.
 */
export const CLAIM_TURNS = `
  WITH RECURSIVE
  busy AS MATERIALIZED (SELECT * FROM lock_and_count_sends()),
  ${queuedAccounts('ahead', '$1')},
  ${queuedAccounts('behind', "''")},
  ring AS (
    SELECT *, (SELECT coalesce(sum(sends), 0) FROM busy WHERE busy.account_id = accounts.account_id) AS sends
    FROM (
      SELECT account_id, 1 AS lap FROM ahead
      UNION ALL
      SELECT account_id, 2 FROM behind WHERE account_id <= $1
      LIMIT $2::integer + (SELECT count(DISTINCT account_id) FROM busy)
    ) accounts
  ),
  by_receiver AS (
    SELECT ring.*, head.*, coalesce(busy.sends, 0) + head.place AS receiver_load
    FROM ring
    CROSS JOIN LATERAL (
      SELECT id FROM receivers WHERE account_id = ring.account_id AND disabled_at IS NULL OFFSET 0
    ) receiver
    LEFT JOIN busy ON busy.receiver_id = receiver.id
    CROSS JOIN LATERAL (
      SELECT id, started, next_attempt_at,
             row_number() OVER (ORDER BY account_id, receiver_id, next_attempt_at, seq ROWS CURRENT ROW) AS place
      FROM deliveries
      WHERE queued
        AND (account_id, receiver_id) BETWEEN (ring.account_id, receiver.id) AND (ring.account_id, receiver.id)
      ORDER BY account_id, receiver_id, next_attempt_at, seq
      LIMIT greatest(least($2, $3::integer - coalesce(busy.sends, 0), $4::integer - ring.sends), 0)
    ) head
  ),
  by_account AS (
    SELECT *, sends + row_number() OVER (PARTITION BY account_id ORDER BY receiver_load, next_attempt_at) AS load
    FROM by_receiver
  ),
  in_order AS (
    SELECT id, started, load, row_number() OVER (ORDER BY load, lap, account_id) AS place
    FROM by_account WHERE load <= $4
  ),
  chosen AS MATERIALIZED (
    SELECT * FROM in_order
    WHERE place + (SELECT coalesce(sum(sends), 0) FROM busy)
          <= CASE WHEN load <= ${QUIET_SENDS} THEN $6::integer ELSE $5::integer END
    ORDER BY place LIMIT $2
  ),
  leased AS (
    UPDATE deliveries
    SET queued = false, started = true, sending = false, lease_until = now() + $7 * interval '1 millisecond'
    WHERE id = ANY (ARRAY(
      SELECT still.id FROM chosen, LATERAL (
        SELECT id, queued FROM deliveries WHERE id = chosen.id OFFSET 0 FOR NO KEY UPDATE SKIP LOCKED
      ) still WHERE still.queued
    ))
    RETURNING id, account_id, receiver_id, event_id, run_id, trigger, is_test, attempts
  )
  SELECT id, account_id AS "accountId", receiver_id AS "receiverId", event_id AS "eventId", run_id AS "runId",
         trigger, is_test AS "isTest", attempts, chosen.started, set_config('synchronous_commit', 'off', true)
  FROM leased JOIN chosen USING (id) ORDER BY chosen.place`;
