/** A receiver's journal in a few figures, for the settings page. */
import type { AttemptError } from '../../domain/outcome.js';
import type { Database } from '../connection/database.js';
import { countUndelivered } from './undelivered.js';

export interface HourOfAttempts {
  start: Date;
  succeeded: number;
  failed: number;
}

interface Facts {
  undelivered: number;
  queued: number;
  backoff: number;
  urlChangedAt: Date | null;
  /** These three are of the latest attempt at the present URL, if there is one. */
  startedAt: Date | null;
  error: AttemptError | null;
  isTest: boolean | null;
}

export interface Summary extends Facts {
  /** The last 24 hours, by the clock's: 25 of them, of which the first and the last are parts. */
  hours: HourOfAttempts[];
}

const COUNT_BY_HOUR = `
  SELECT start, counts.*
  FROM generate_series(date_trunc('hour', now(), 'UTC') - interval '24 hours', now(), interval '1 hour') hour,
  LATERAL greatest(hour, now() - interval '24 hours') start,
  LATERAL (
    SELECT count(*) FILTER (WHERE error IS NULL)::integer AS succeeded, count(error)::integer AS failed
    FROM attempts WHERE receiver_id = $1 AND started_at >= start AND started_at < hour + interval '1 hour'
  ) counts
  ORDER BY hour`;

const READ_FACTS = `
  SELECT ${countUndelivered('$1')} AS undelivered, line.*, url.at AS "urlChangedAt", latest.*
  FROM (
    SELECT coalesce(sum(queued), 0)::integer AS queued, coalesce(sum(backoff), 0)::integer AS backoff FROM (
      SELECT queued, backoff FROM lines WHERE receiver_id = $1
      UNION ALL
      SELECT queued, backoff FROM line_changes WHERE receiver_id = $1
    ) parts
  ) line, (
    SELECT max(at) AS at FROM audit_log WHERE receiver_id = $1 AND action = 'receiver.updated' AND 'url' = ANY (fields)
  ) url LEFT JOIN LATERAL (
    SELECT started_at AS "startedAt", error, (SELECT is_test FROM deliveries WHERE id = delivery_id) AS "isTest"
    FROM attempts WHERE receiver_id = $1 AND started_at >= coalesce(url.at, '-infinity')
    ORDER BY started_at DESC LIMIT 1
  ) latest ON true`;

export async function readSummary(db: Database, receiverId: string): Promise<Summary> {
  const [hours, [facts]] = await db.atOnce<[HourOfAttempts[], [Facts]]>(
    [COUNT_BY_HOUR, [receiverId]],
    [READ_FACTS, [receiverId]],
  );
  return { ...facts, hours };
}
