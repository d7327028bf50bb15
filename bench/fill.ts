import type { Stack } from '../test/support/stack.js';
import { until } from './lab.js';

export interface Filling {
  /** The accounts are named by it and a number from 0. */
  prefix: string;
  accounts: number;
  /** Of each account. Each receiver has a delivery of each event. */
  receivers: number;
  events: number;
  /** How many of an account's newest events are still queued. The rest have succeeded. */
  queued: number;
}

/** Writes rows straight into the database. Their receivers have no secret that can be read, so none can be sent to. */
export async function fill(
  stack: Stack,
  { prefix, accounts, receivers, events, queued }: Filling,
): Promise<void> {
  await stack.sql(`
    CREATE TEMPORARY TABLE made AS
    SELECT gen_random_uuid() AS id, '${prefix}' || n % ${accounts} AS account_id, n / ${accounts} < ${queued} AS is_new,
           now() - n * interval '1 second' AS at
    FROM generate_series(${accounts * events - 1}, 0, -1) n;

    INSERT INTO receivers (id, account_id, url, sealed_secret)
    SELECT gen_random_uuid(), '${prefix}' || n % ${accounts}, 'https://unused.example.test/', 'unused'
    FROM generate_series(1, ${accounts * receivers}) n;
    INSERT INTO receiver_health SELECT id FROM receivers ON CONFLICT DO NOTHING;

    INSERT INTO events (id, account_id, run_id, type, body, finished_at, accepted_at)
    SELECT id, account_id, gen_random_uuid(), 'agent.run.succeeded', '{}', at, at FROM made;

    INSERT INTO deliveries
      (account_id, receiver_id, event_id, event_type, run_id, created_at, queued, status, next_attempt_at)
    SELECT r.account_id, r.id, made.id, 'agent.run.succeeded', made.id, at, is_new,
           CASE WHEN is_new THEN 'pending' ELSE 'succeeded' END, CASE WHEN is_new THEN at END
    FROM made JOIN receivers r ON r.account_id = made.account_id;
    ANALYZE`);
}

/** Waits out the work that a filling causes once: a running service's numbering of the feed, and the vacuum. */
export async function settle(stack: Stack): Promise<void> {
  await until(
    async () => (await stack.sql('SELECT FROM feed WHERE position IS NULL LIMIT 1')).length === 0,
    500,
  );
  await stack.sql('VACUUM ANALYZE');
}
