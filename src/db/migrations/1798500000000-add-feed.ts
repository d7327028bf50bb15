import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

const IS_NO_TEST = '(SELECT bool_or(is_test) FROM deliveries WHERE event_id = e.id) IS NOT TRUE';

export class AddFeed1798500000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      String.raw`
      -- An event gets its position after its commit, so none can appear behind a reader. Tests have no row.
      CREATE TABLE IF NOT EXISTS feed (
        event_id uuid PRIMARY KEY,
        account_id text COLLATE "C" NOT NULL,
        accepted_at timestamptz NOT NULL,
        position bigint
      );
      CREATE INDEX IF NOT EXISTS feed_in_order ON feed (account_id, position) WHERE position IS NOT NULL;
      CREATE INDEX IF NOT EXISTS feed_unnumbered ON feed (account_id, accepted_at) WHERE position IS NULL;

      CREATE TABLE IF NOT EXISTS feed_ends (
        account_id text COLLATE "C" PRIMARY KEY,
        last_position bigint NOT NULL,
        purged_through bigint NOT NULL DEFAULT 0
      ) WITH (fillfactor = 50);

      CREATE OR REPLACE FUNCTION add_to_feed() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN
        INSERT INTO feed SELECT id, account_id, accepted_at FROM new_rows e WHERE ${IS_NO_TEST};
        RETURN NULL;
      END $$;

      CREATE OR REPLACE FUNCTION remove_from_feed() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN
        WITH removed AS (DELETE FROM feed WHERE event_id = ANY (ARRAY(SELECT id FROM old_rows)) RETURNING *)
        UPDATE feed_ends SET purged_through = last.position
        FROM (SELECT account_id, max(position) AS position FROM removed GROUP BY account_id) last
        WHERE feed_ends.account_id = last.account_id AND purged_through < last.position;
        RETURN NULL;
      END $$;

      -- Read as text, since PostgreSQL's JSON refuses the NUL that an output may hold. Null for a notice.
      CREATE OR REPLACE FUNCTION event_kind(body bytea) RETURNS text LANGUAGE sql STABLE
      RETURN substring(convert_from(body, 'UTF8') FROM '"kind":("(?:[^"\\]|\\.)*")')::json #>> '{}';

      -- The key is a hash of the credential, the account and the Idempotency-Key.
      CREATE TABLE IF NOT EXISTS stored_replies (
        key text COLLATE "C" PRIMARY KEY,
        account_id text COLLATE "C",
        sealed_reply text NOT NULL,
        expires_at timestamptz NOT NULL
      );
      CREATE INDEX IF NOT EXISTS stored_replies_expiring ON stored_replies (expires_at)`,
    );
    await briefly(
      runner,
      `ALTER TABLE receivers
         ADD COLUMN IF NOT EXISTS kinds text[],
         ADD COLUMN IF NOT EXISTS header_names text[] NOT NULL DEFAULT '{}',
         ADD COLUMN IF NOT EXISTS sealed_headers text`,
    );
    await briefly(
      runner,
      `-- The receivers that had not asked for its kind.
       ALTER TABLE events ADD COLUMN IF NOT EXISTS kind_filtered_out uuid[];
       -- Of the request that reported it, when tracing is on.
       ALTER TABLE events ADD COLUMN IF NOT EXISTS traceparent text;

       -- Triggers, so that the feed also follows what the previous release's processes write.
       CREATE OR REPLACE TRIGGER feed_on_insert AFTER INSERT ON events
         REFERENCING NEW TABLE AS new_rows EXECUTE FUNCTION add_to_feed();
       CREATE OR REPLACE TRIGGER feed_on_delete AFTER DELETE ON events
         REFERENCING OLD TABLE AS old_rows EXECUTE FUNCTION remove_from_feed()`,
    );
    await runner.query(`
      INSERT INTO feed SELECT id, account_id, accepted_at FROM events e WHERE ${IS_NO_TEST} ON CONFLICT DO NOTHING`);
    // The purge may have taken some of those meanwhile.
    await runner.query('DELETE FROM feed WHERE NOT EXISTS (SELECT FROM events WHERE id = event_id)');
    await buildIndex(runner, 'portal_sessions_expiring', 'portal_sessions (expires_at)');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
