/** A receiver's journal in a few figures, for the settings page. */
import { notFound } from '../../domain/problem.js';
import type { Database } from '../connection/database.js';
import { attemptsCountedAt, PERIOD } from './counter.js';
import { type LatestAttempt, latestAttemptAt } from './latest-attempt.js';
import { countRecovering, countTakenOver, countUndelivered } from './undelivered.js';

export interface HourOfAttempts {
  start: Date;
  succeeded: number;
  failed: number;
}

interface Facts extends LatestAttempt {
  undelivered: number;
  takenOver: number;
  recovering: number;
  queued: number;
  backoff: number;
}

export interface Summary extends Facts {
  /** The last 24 hours in 25 clock hours. The first and the last are partial. */
  hours: HourOfAttempts[];
}

/** Whole periods come from `attempt_counts`, so only the attempts at the two ends of the day are read. */
const COUNT_BY_HOUR = `
  WITH bounds AS MATERIALIZED (
    SELECT first, whole_from, greatest(whole_from, ${attemptsCountedAt('counted_through')}) AS whole_until
    FROM counter_position, (SELECT now() - interval '24 hours' AS first) day,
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

const READ_FACTS = `
  SELECT ${countUndelivered('r')} AS undelivered, ${countTakenOver('r')} AS "takenOver", ${countRecovering('r')} AS recovering,
         waiting.*, latest.*
  FROM receivers r, (
    SELECT count(*) FILTER (WHERE state = 'available')::integer AS queued,
           count(*) FILTER (WHERE state = 'backoff')::integer AS backoff
    FROM queue WHERE receiver_id = $1 AND state IN ('available', 'backoff')
  ) waiting, (${latestAttemptAt('$1')}) latest
  WHERE r.id = $1`;

export async function readSummary(db: Database, receiverId: string): Promise<Summary> {
  const [hours, [facts]] = await db.atOnce<[HourOfAttempts[], Facts[]]>(
    [COUNT_BY_HOUR, [receiverId]],
    [READ_FACTS, [receiverId]],
  );
  if (!facts) throw notFound('receiver');
  return { ...facts, hours };
}
