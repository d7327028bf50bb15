import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

/** Sums the deliveries in `rows`, each with a `sign`, into a change for each receiver whose line they alter. */
const noteChanges = (rows: string): string => `
  INSERT INTO line_changes (receiver_id, queued, leased, backoff)
  SELECT * FROM (
    SELECT receiver_id,
           coalesce(sum(sign) FILTER (WHERE place = 'queued'), 0) AS queued,
           coalesce(sum(sign) FILTER (WHERE place = 'leased'), 0) AS leased,
           coalesce(sum(sign) FILTER (WHERE place = 'backoff'), 0) AS backoff
    FROM (${rows}) moved GROUP BY receiver_id
  ) sums WHERE (queued, leased, backoff) <> (0, 0, 0)`;

/** A cancelled delivery's lease takes up room too, until it ends. */
const places = (table: string, sign: 1 | -1): string => `
  SELECT receiver_id, ${sign} AS sign,
         CASE WHEN lease_until IS NULL THEN delivery_place(status, queued, NULL) ELSE 'leased' END AS place
  FROM ${table}`;

export class AddLines1798300000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      `
      CREATE OR REPLACE FUNCTION delivery_place(status text, queued boolean, lease_until timestamptz) RETURNS text
      LANGUAGE sql IMMUTABLE RETURN CASE
        WHEN status <> 'pending' THEN 'finished'
        WHEN queued THEN 'queued'
        WHEN lease_until IS NOT NULL THEN 'leased'
        ELSE 'backoff' END;

      -- Tests, then new events and their retries, then redeliveries.
      CREATE OR REPLACE FUNCTION delivery_lane(is_test boolean, made_by text) RETURNS integer
      LANGUAGE sql IMMUTABLE RETURN CASE WHEN is_test THEN 0 WHEN made_by = 'event' THEN 1 ELSE 2 END;

      -- Only one index has this key, so the planner cannot pick another, whatever its statistics say.
      CREATE OR REPLACE FUNCTION lane_key(receiver_id uuid, lane integer) RETURNS bytea
      LANGUAGE sql IMMUTABLE RETURN uuid_send(receiver_id) || int4send(lane);

      -- A receiver's part of the queue. It is written only under the queue's lock.
      CREATE TABLE IF NOT EXISTS lines (
        receiver_id uuid PRIMARY KEY REFERENCES receivers ON DELETE CASCADE,
        account_id text COLLATE "C" NOT NULL,
        queued integer NOT NULL,
        backoff integer NOT NULL,
        has_work boolean GENERATED ALWAYS AS (queued > 0 OR backoff > 0) STORED,
        turns_taken bigint NOT NULL,
        -- The ring that it stands in while it can be served. Otherwise, when that may change by itself.
        ring text,
        opens_at timestamptz
      ) WITH (fillfactor = 50);
      CREATE INDEX IF NOT EXISTS lines_in_ring ON lines (ring, account_id) WHERE ring IS NOT NULL;
      CREATE INDEX IF NOT EXISTS lines_opening ON lines (opens_at) WHERE opens_at IS NOT NULL;
      CREATE INDEX IF NOT EXISTS lines_with_work ON lines (has_work) WHERE has_work;

      -- What has happened to lines since they were refreshed. Writers only append, so none waits for another.
      CREATE TABLE IF NOT EXISTS line_changes (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        receiver_id uuid NOT NULL,
        queued integer NOT NULL DEFAULT 0,
        leased integer NOT NULL DEFAULT 0,
        backoff integer NOT NULL DEFAULT 0
      ) WITH (vacuum_truncate = false);

      -- How fast a receiver is sent to. Most receivers need no row.
      CREATE TABLE IF NOT EXISTS paces (
        receiver_id uuid PRIMARY KEY REFERENCES receivers ON DELETE CASCADE,
        last_send_at timestamptz,
        not_before timestamptz,
        send_window jsonb
      ) WITH (fillfactor = 50);

      CREATE OR REPLACE FUNCTION note_line_changes() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN
        CASE TG_OP
          WHEN 'INSERT' THEN ${noteChanges(places('new_rows', 1))};
          WHEN 'DELETE' THEN ${noteChanges(places('old_rows', -1))};
          ELSE ${noteChanges(`${places('new_rows', 1)} UNION ALL ${places('old_rows', -1)}`)};
        END CASE;
        RETURN NULL;
      END $$`,
    );
    await briefly(
      runner,
      `
      -- Since when the service's own faults have kept it from its next attempt.
      ALTER TABLE deliveries ADD COLUMN IF NOT EXISTS stalled_since timestamptz;

      -- Triggers, so that the lines also follow what the previous release's processes write.
      CREATE OR REPLACE TRIGGER lines_on_insert AFTER INSERT ON deliveries
        REFERENCING NEW TABLE AS new_rows EXECUTE FUNCTION note_line_changes();
      CREATE OR REPLACE TRIGGER lines_on_update AFTER UPDATE ON deliveries
        REFERENCING OLD TABLE AS old_rows NEW TABLE AS new_rows EXECUTE FUNCTION note_line_changes();
      CREATE OR REPLACE TRIGGER lines_on_delete AFTER DELETE ON deliveries
        REFERENCING OLD TABLE AS old_rows EXECUTE FUNCTION note_line_changes()`,
    );
    await briefly(
      runner,
      `ALTER TABLE owed_cancellations ADD COLUMN IF NOT EXISTS due_at timestamptz NOT NULL DEFAULT now()`,
    );
    // One snapshot both counts the rows and drops the changes that the count includes.
    await runner.query(`
      WITH counted AS (DELETE FROM line_changes)
      ${noteChanges(`${places('deliveries', 1)} WHERE status = 'pending'`)}`);

    await buildIndex(
      runner,
      'deliveries_by_lane',
      `deliveries (lane_key(receiver_id, delivery_lane(is_test, trigger)), next_attempt_at, seq)
       WHERE delivery_place(status, queued, lease_until) = 'queued'`,
    );
    await buildIndex(runner, 'owed_cancellations_due', 'owed_cancellations (due_at)');
    await buildIndex(runner, 'receivers_disabled', 'receivers (disabled_at) WHERE disabled_at IS NOT NULL');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
