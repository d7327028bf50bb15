import { type Backlog, HELD_FOR } from '../../domain/delivery.js';
import type { Database } from '../connection/database.js';
import { gate } from './gate.js';
import { headsOf, IN_BACKOFF, IS_PENDING } from './places.js';

const heldFor = (reason: string): string =>
  `'${reason}', (SELECT coalesce(sum(queued), 0) FROM unsent WHERE held_for = '${reason}')`;

/**
 * Reads a row for each receiver that has work, each lease and each backoff that is over, and none of the rest.
 * A turn that no worker has taken up is still due, so that missing workers show as a backlog. What waits for a
 * receiver's own limit on sends under way is due as well, but its age is that receiver's doing, and is left out.
 */
const READ_BACKLOG = `
  WITH counts AS (
    SELECT receiver_id, sum(queued) AS queued, sum(backoff) AS backoff FROM (
      SELECT receiver_id, queued, backoff FROM lines WHERE has_work
      UNION ALL
      SELECT receiver_id, queued, backoff FROM line_changes
    ) parts GROUP BY receiver_id
  ), waiting AS MATERIALIZED (
    SELECT counts.*, gate.held_for, CASE WHEN gate.held_for IS NULL AND NOT gate.is_narrow THEN (
      SELECT min(least(next_attempt_at, stalled_since)) FROM (${headsOf('counts.receiver_id')}) head
    ) END AS since
    FROM counts LEFT JOIN LATERAL (${gate({ receiverId: 'counts.receiver_id', isTest: 'false' })}) gate ON true
  ), leased AS MATERIALIZED (
    SELECT sending AND lease_until > now() AS is_sending, least(next_attempt_at, stalled_since) AS since,
           (SELECT held_for FROM (${gate({ receiverId: 'deliveries.receiver_id', isTest: 'false' })}) gate)
    FROM deliveries WHERE lease_until IS NOT NULL AND ${IS_PENDING}
  ), woken AS MATERIALIZED (
    SELECT count(*), min(next_attempt_at) AS since FROM (
      SELECT next_attempt_at FROM deliveries WHERE ${IN_BACKOFF} AND next_attempt_at <= now() ORDER BY 1
    ) in_index_order
  ), unsent AS (
    SELECT queued, since, held_for FROM waiting UNION ALL SELECT 1, since, held_for FROM leased WHERE NOT is_sending
  ), due AS (
    SELECT queued AS count, since FROM unsent WHERE held_for IS NULL UNION ALL TABLE woken
  )
  SELECT sum(count)::integer AS due,
         greatest(floor(extract(epoch FROM now() - min(since))), 0)::integer AS oldest_due_seconds,
         (SELECT count(*) FROM leased WHERE is_sending)::integer AS sending,
         ((SELECT coalesce(sum(backoff), 0) FROM waiting) - (SELECT count FROM woken))::integer AS waiting_retry,
         json_build_object(${HELD_FOR.map(heldFor).join(', ')}) AS held
  FROM due`;

export class BacklogStore {
  constructor(private readonly db: Database) {}

  async read(): Promise<Backlog> {
    const [backlog] = (await this.db.query(READ_BACKLOG)) as [Backlog];
    return backlog;
  }
}
