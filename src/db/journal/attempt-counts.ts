/** Attempts are counted in periods of five minutes, so that a receiver's chart does not have to read every attempt. */
import type { Database } from '../connection/database.js';

const PERIOD = `interval '5 minutes'`;

/** An attempt is recorded when it ends, so a period is counted only once the next one has passed too. */
const COUNT_NEXT_PERIOD = `
  WITH period AS (
    UPDATE attempts_counted SET counted_through = counted_through + ${PERIOD}
    WHERE counted_through + 2 * ${PERIOD} < now() RETURNING counted_through - ${PERIOD} AS start
  ), counted AS (
    INSERT INTO attempt_counts
    SELECT receiver_id, (TABLE period), succeeded, failed FROM (
      SELECT receiver_id, count(*) FILTER (WHERE error IS NULL) AS succeeded, count(error) AS failed FROM attempts
      WHERE started_at >= (TABLE period) AND started_at < (TABLE period) + ${PERIOD} GROUP BY receiver_id
    ) counts, LATERAL (SELECT FROM receivers WHERE id = receiver_id FOR KEY SHARE) still_there
  )
  TABLE period`;

/** Counts the next period. Returns false if none was due. */
export async function countAttempts(db: Database): Promise<boolean> {
  return (await db.query(COUNT_NEXT_PERIOD)).length > 0;
}

/** The attempts of receiver `$1` over the last 24 hours, in 25 clock hours. The first and the last are partial. */
export const COUNT_BY_HOUR = `
  WITH bounds AS MATERIALIZED (
    SELECT first, whole_from, greatest(whole_from, counted_through) AS whole_until
    FROM attempts_counted, (SELECT now() - interval '24 hours' AS first) day,
         LATERAL (SELECT date_bin(${PERIOD}, first, 'epoch') + ${PERIOD} AS whole_from) whole
  ), parts AS (
    SELECT start AS at, succeeded, failed FROM attempt_counts
    WHERE receiver_id = $1 AND start >= (SELECT whole_from FROM bounds) AND start < (SELECT whole_until FROM bounds)
    UNION ALL
    SELECT uncounted.* FROM bounds, LATERAL (VALUES (first, whole_from), (whole_until, 'infinity')) edge (since, until),
    LATERAL (
      SELECT date_bin('1 hour', started_at, 'epoch'), count(*) FILTER (WHERE error IS NULL), count(error) FROM attempts
      WHERE receiver_id = $1 AND started_at >= since AND started_at < until GROUP BY 1
    ) uncounted
  )
  SELECT greatest(hour, first) AS start, coalesce(sum(succeeded), 0)::integer AS succeeded, coalesce(sum(failed), 0)::integer AS failed
  FROM bounds, generate_series(date_bin('1 hour', first, 'epoch'), now(), interval '1 hour') hour
  LEFT JOIN parts ON date_bin('1 hour', at, 'epoch') = hour
  GROUP BY hour, first ORDER BY hour`;
