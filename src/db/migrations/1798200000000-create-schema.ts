import type { MigrationInterface, QueryRunner } from 'typeorm';

export class CreateSchema1798200000000 implements MigrationInterface {
  async up(runner: QueryRunner): Promise<void> {
    await runner.query(`
      CREATE TABLE api_keys (
        id uuid PRIMARY KEY,
        account_id text COLLATE "C" NOT NULL,
        key_hash bytea NOT NULL UNIQUE,
        name text,
        scopes text[] NOT NULL,
        created_at timestamptz NOT NULL DEFAULT now(),
        revoked_at timestamptz
      );
      CREATE INDEX api_keys_by_account ON api_keys (account_id, created_at);

      CREATE TABLE portal_sessions (
        token_hash bytea PRIMARY KEY,
        account_id text COLLATE "C" NOT NULL,
        expires_at timestamptz NOT NULL
      );

      CREATE TABLE receivers (
        id uuid PRIMARY KEY,
        account_id text COLLATE "C" NOT NULL,
        url text NOT NULL,
        description text,
        event_types text[] NOT NULL DEFAULT '{agent.run.succeeded,agent.run.failed,agent.run.no_signal}',
        sealed_secret text,
        previous_sealed_secret text,
        grace_ends_at timestamptz,
        created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        disabled_at timestamptz,
        -- From being disabled until the last of its pending deliveries has been cancelled.
        is_cancelling boolean NOT NULL DEFAULT false,
        CHECK ((sealed_secret IS NULL) = (disabled_at IS NOT NULL))
      );
      CREATE INDEX receivers_by_account ON receivers (account_id, created_at);
      CREATE INDEX receivers_active ON receivers (account_id) WHERE disabled_at IS NULL;
      CREATE INDEX receivers_cancelling ON receivers (disabled_at) WHERE is_cancelling;
      CREATE INDEX receivers_in_grace ON receivers (grace_ends_at) WHERE grace_ends_at IS NOT NULL;

      -- Apart from its receiver, so that a journal write never waits for the receiver's row.
      CREATE TABLE receiver_health (
        receiver_id uuid PRIMARY KEY REFERENCES receivers ON DELETE CASCADE,
        last_success_at timestamptz,
        last_failure_at timestamptz,
        failing_since timestamptz
      );

      -- The body is bytea because jsonb reorders keys, and both jsonb and text refuse NUL.
      CREATE TABLE events (
        id uuid PRIMARY KEY,
        account_id text COLLATE "C" NOT NULL,
        run_id uuid NOT NULL,
        type text NOT NULL,
        body bytea NOT NULL,
        whole_output bytea,
        finished_at timestamptz NOT NULL,
        accepted_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        -- The receivers that had not asked for its type.
        filtered_out uuid[],
        -- The RunCompletion run that reported it, if it came by signal.
        reported_by uuid
      );
      CREATE INDEX events_by_run ON events (run_id);
      CREATE INDEX events_by_account ON events (account_id);
      CREATE INDEX events_by_age ON events (accepted_at);

      -- A pending delivery is in one of three places: queued for a turn, holding one until lease_until,
      -- or neither, while Temporal holds its pause until next_attempt_at.
      CREATE TABLE deliveries (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
        seq bigint GENERATED ALWAYS AS IDENTITY,
        account_id text COLLATE "C" NOT NULL,
        receiver_id uuid NOT NULL REFERENCES receivers,
        event_id uuid NOT NULL REFERENCES events,
        event_type text NOT NULL,
        run_id uuid NOT NULL,
        trigger text NOT NULL DEFAULT 'event',
        is_test boolean NOT NULL DEFAULT false,
        redelivery_of uuid,
        status text NOT NULL DEFAULT 'pending',
        attempts integer NOT NULL DEFAULT 0,
        http_status integer,
        error text,
        created_at timestamptz NOT NULL DEFAULT now(),
        changed_at timestamptz NOT NULL DEFAULT now(),
        last_attempt_at timestamptz,
        next_attempt_at timestamptz DEFAULT now(),
        queued boolean NOT NULL DEFAULT true,
        lease_until timestamptz,
        -- Whether a worker has begun to send in the present turn, and whether a workflow was ever started.
        sending boolean NOT NULL DEFAULT false,
        started boolean NOT NULL DEFAULT false,
        CHECK (status = 'pending' OR NOT queued),
        CHECK ((status = 'pending') = (next_attempt_at IS NOT NULL))
      );
      CREATE INDEX deliveries_journal ON deliveries (receiver_id, created_at, seq);
      CREATE INDEX deliveries_journal_by_status ON deliveries (receiver_id, status, created_at, seq);
      CREATE INDEX deliveries_by_event ON deliveries (event_id, receiver_id);
      CREATE UNIQUE INDEX deliveries_one_pending ON deliveries (event_id, receiver_id) WHERE status = 'pending';
      CREATE INDEX deliveries_queued ON deliveries (account_id, receiver_id, next_attempt_at, seq) WHERE queued;
      CREATE INDEX deliveries_leased ON deliveries (lease_until) WHERE lease_until IS NOT NULL;
      CREATE INDEX deliveries_paused ON deliveries (next_attempt_at)
        WHERE status = 'pending' AND NOT queued AND lease_until IS NULL;
      CREATE INDEX deliveries_finished ON deliveries (changed_at) WHERE status <> 'pending';

      CREATE TABLE attempts (
        delivery_id uuid NOT NULL REFERENCES deliveries ON DELETE CASCADE,
        number integer NOT NULL,
        receiver_id uuid NOT NULL,
        started_at timestamptz NOT NULL,
        duration_ms integer NOT NULL,
        http_status integer,
        error text,
        hint text,
        retry_after_ms double precision,
        PRIMARY KEY (delivery_id, number)
      );
      CREATE INDEX attempts_by_time ON attempts (receiver_id, started_at) INCLUDE (error);

      -- No foreign keys: a cancellation is still owed after its account has been erased.
      CREATE TABLE owed_cancellations (
        delivery_id uuid PRIMARY KEY,
        event_id uuid NOT NULL,
        receiver_id uuid NOT NULL,
        trigger text NOT NULL
      );

      -- Takes the lock under which turns are given, then counts them. A volatile function reads with a new
      -- snapshot, so the count includes what the lock's last holder committed, all in one round trip.
      CREATE FUNCTION lock_and_count_sends() RETURNS TABLE (account_id text, receiver_id uuid, sends integer)
      LANGUAGE plpgsql VOLATILE ROWS 10 AS $$
      BEGIN
        PERFORM pg_advisory_xact_lock(hashtext('olesa-webhooks'), hashtext('turns'));
        RETURN QUERY
          SELECT d.account_id, d.receiver_id, count(*)::integer FROM deliveries d
          WHERE d.lease_until > now() GROUP BY 1, 2;
      END $$;
    `);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
