import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

export class AddControls1798400000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      String.raw`
      -- Of a URL in its WHATWG form, without a final dot.
      CREATE OR REPLACE FUNCTION url_host(url text) RETURNS text LANGUAGE sql IMMUTABLE
      RETURN rtrim(substring(url FROM '^\w+://(\[[^]]*\]|[^:/]*)'), '.');

      -- A host and each domain that it lies under.
      CREATE OR REPLACE FUNCTION host_and_parents(host text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE AS $$
      DECLARE
        labels text[] := string_to_array(host, '.');
      BEGIN
        RETURN ARRAY(SELECT array_to_string(labels[first:], '.') FROM generate_subscripts(labels, 1) first);
      END $$;

      -- A hold with neither an account nor a host covers everything.
      CREATE TABLE IF NOT EXISTS holds (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
        reason text NOT NULL,
        account_id text COLLATE "C",
        host text,
        created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        CHECK (account_id IS NULL OR host IS NULL)
      );
      CREATE INDEX IF NOT EXISTS holds_on_accounts ON holds (account_id) WHERE account_id IS NOT NULL;
      CREATE INDEX IF NOT EXISTS holds_on_hosts ON holds (host) WHERE host IS NOT NULL;
      CREATE INDEX IF NOT EXISTS holds_on_all ON holds (id) WHERE account_id IS NULL AND host IS NULL;

      -- No foreign key: an entry outlives its receiver.
      CREATE TABLE IF NOT EXISTS audit_log (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        at timestamptz NOT NULL DEFAULT clock_timestamp(),
        account_id text COLLATE "C" NOT NULL,
        receiver_id uuid NOT NULL,
        action text NOT NULL,
        actor_type text NOT NULL,
        actor_id text,
        fields text[] NOT NULL
      );
      CREATE INDEX IF NOT EXISTS audit_log_by_account ON audit_log (account_id, at, id);
      CREATE INDEX IF NOT EXISTS audit_log_by_receiver ON audit_log (receiver_id, at, id);
      CREATE INDEX IF NOT EXISTS audit_log_by_age ON audit_log (at)`,
    );
    await briefly(
      runner,
      `ALTER TABLE receivers
         ADD COLUMN IF NOT EXISTS paused_at timestamptz,
         ADD COLUMN IF NOT EXISTS paused_until timestamptz,
         ADD COLUMN IF NOT EXISTS max_per_minute integer,
         ADD COLUMN IF NOT EXISTS max_concurrent integer,
         ADD COLUMN IF NOT EXISTS auto_recover boolean NOT NULL DEFAULT false`,
    );
    await briefly(
      runner,
      `ALTER TABLE receiver_health
         -- Of the last failure.
         ADD COLUMN IF NOT EXISTS error text,
         ADD COLUMN IF NOT EXISTS hint text,
         -- From a receiver.failing notice until its receiver.recovered.
         ADD COLUMN IF NOT EXISTS is_told_failing boolean NOT NULL DEFAULT false,
         ADD COLUMN IF NOT EXISTS undelivered_told_at timestamptz,
         -- When each follow-up is due, if one is.
         ADD COLUMN IF NOT EXISTS tell_undelivered_at timestamptz,
         ADD COLUMN IF NOT EXISTS probe_at timestamptz,
         ADD COLUMN IF NOT EXISTS recover_at timestamptz,
         ADD COLUMN IF NOT EXISTS recover_since timestamptz`,
    );
    await briefly(
      runner,
      `-- An automatic redelivery that only finds out whether a failing receiver is back.
       ALTER TABLE deliveries ADD COLUMN IF NOT EXISTS is_probe boolean NOT NULL DEFAULT false`,
    );

    for (const due of ['tell_undelivered_at', 'probe_at', 'recover_at']) {
      await buildIndex(runner, `receiver_health_${due}`, `receiver_health (${due}) WHERE ${due} IS NOT NULL`);
    }
    await buildIndex(runner, 'receivers_resuming', 'receivers (paused_until) WHERE paused_until IS NOT NULL');
    await buildIndex(runner, 'receivers_by_age', 'receivers (created_at, id)');
    await buildIndex(runner, 'events_by_account_and_age', 'events (account_id, accepted_at, id)');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
