import { PLATFORM_ACCOUNT } from '../../domain/account.js';
import type { Counted, Traffic, Vitals } from '../../domain/traffic.js';
import type { Database } from '../connection/database.js';
import { statement } from '../statement.js';

/**
 * The time up to which counting is safe. A row gets its time when its transaction begins, so every row from before our
 * oldest open transaction is already visible.
 */
const FIND_HORIZON = `
  SELECT greatest(least(now(), min(xact_start)) - interval '1 second', now() - interval '30 seconds')::text AS horizon
  FROM pg_stat_activity WHERE datname = current_database() AND usename = current_user`;

/**
 * Counts at most five minutes. The row lock keeps two processes from counting the same period. Tests and notices do not
 * count as accepted events.
 */
const countUntil = statement(`
  WITH period AS MATERIALIZED (
    SELECT counted_through AS since, least($horizon::timestamptz, counted_through + interval '5 minutes') AS until
    FROM traffic_counted WHERE counted_through < $horizon FOR UPDATE SKIP LOCKED
  ), minutes AS (
    SELECT date_bin('1 minute', at, 'epoch') AS start, count(*) FILTER (WHERE status IS NULL) AS accepted,
           count(*) FILTER (WHERE status = 'succeeded') AS succeeded, count(*) FILTER (WHERE status = 'failed') AS failed,
           count(*) FILTER (WHERE status = 'cancelled') AS cancelled
    FROM (
      SELECT accepted_at AS at, NULL AS status FROM events
      WHERE accepted_at >= (SELECT since FROM period) AND accepted_at < (SELECT until FROM period)
        AND account_id <> '${PLATFORM_ACCOUNT}' AND (SELECT NOT is_test FROM feed WHERE event_id = events.id)
      UNION ALL
      SELECT changed_at, status FROM deliveries
      WHERE status <> 'pending' AND changed_at >= (SELECT since FROM period) AND changed_at < (SELECT until FROM period) AND NOT is_test
    ) happened GROUP BY 1
  ), added AS (
    INSERT INTO traffic SELECT start, accepted, succeeded, failed FROM minutes ON CONFLICT (start) DO UPDATE SET
      accepted = traffic.accepted + excluded.accepted, succeeded = traffic.succeeded + excluded.succeeded,
      failed = traffic.failed + excluded.failed
  ), moved AS (
    UPDATE traffic_counted SET counted_through = until, failing_receivers = (
      SELECT count(*) FROM receiver_health
      WHERE failing_since IS NOT NULL AND (SELECT disabled_at IS NULL FROM receivers WHERE id = receiver_id)
    ) FROM period
  )
  SELECT ${sumsOf('accepted', 'succeeded', 'failed', 'cancelled')}, (SELECT until < $horizon FROM period) IS TRUE AS "hasMore"
  FROM minutes`);

function sumsOf(...counts: string[]): string {
  return counts.map((count) => `coalesce(sum(${count}), 0)::integer AS ${count}`).join(', ');
}

const SUMS = sumsOf('accepted', 'succeeded', 'failed');

const READ_NOW = `
  SELECT ${SUMS}, (SELECT failing_receivers FROM traffic_counted) AS "failingReceivers"
  FROM traffic WHERE start > now() - interval '1 hour'`;

const READ_HOURS = `
  SELECT hour AS start, sums.*
  FROM generate_series(date_bin('1 hour', now(), 'epoch') - interval '23 hours', now(), interval '1 hour') hour,
  LATERAL (SELECT ${SUMS} FROM traffic WHERE start >= hour AND start < hour + interval '1 hour') sums ORDER BY hour`;

/**
 * Another role's transactions are visible only with pg_read_all_stats. A vacuum is left out, because it keeps no dead
 * rows alive.
 */
const READ_VITALS = `
  SELECT failing_receivers AS "failingReceivers", pg_database_size(current_database())::float AS "databaseBytes", (
    SELECT coalesce(extract(epoch FROM now() - min(xact_start)), 0)::float FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'
  ) AS "oldestTransactionSeconds", (
    SELECT greatest(extract(epoch FROM now() - $1 * interval '1 day' - min(changed_at)), 0)::float FROM deliveries
    WHERE status <> 'pending'
  ) AS "purgeLagSeconds"
  FROM traffic_counted`;

/** Totals for the whole service. They are counted in the background, so they add no work to a delivery. */
export class TrafficStore {
  constructor(
    private readonly db: Database,
    private readonly retentionDays: number,
  ) {}

  /** Counts the next period and returns its totals. No other process counts the same period. */
  async countOn(): Promise<Counted & { hasMore: boolean }> {
    const [{ horizon }] = (await this.db.query(FIND_HORIZON)) as [{ horizon: string }];
    return this.one(...countUntil({ horizon }));
  }

  lastHour(): Promise<Traffic & { failingReceivers: number }> {
    return this.one(READ_NOW);
  }

  /** The last 24 clock hours, including the current one. */
  hours(): Promise<(Traffic & { start: Date })[]> {
    return this.db.query(READ_HOURS);
  }

  vitals(): Promise<Vitals> {
    return this.one(READ_VITALS, [this.retentionDays]);
  }

  private async one<Row>(sql: string, values?: unknown[]): Promise<Row> {
    return (await this.db.query<Row>(sql, values))[0] as Row;
  }
}
