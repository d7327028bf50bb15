import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly } from './online.js';

/** Unfinished deliveries move from the journal to a table of their own. */
const QUEUE = `
  CREATE TABLE queue (
    delivery_id uuid PRIMARY KEY REFERENCES deliveries ON DELETE CASCADE,
    receiver_id uuid NOT NULL,
    account_id text COLLATE "C" NOT NULL,
    seq bigint NOT NULL,
    priority text NOT NULL,
    state text NOT NULL DEFAULT 'available',
    is_retry boolean NOT NULL DEFAULT false,
    -- Its next attempt comes no earlier.
    available_at timestamptz NOT NULL DEFAULT now(),
    lease_until timestamptz,
    lease_number bigint,
    has_workflow boolean NOT NULL DEFAULT false,
    -- Since when the service's own faults have kept it from its next attempt.
    stalled_since timestamptz,
    CHECK ((state IN ('available', 'backoff')) = (lease_until IS NULL))
  ) WITH (autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 2000);
  CREATE SEQUENCE lease_numbers;

  INSERT INTO queue
  SELECT id, receiver_id, account_id, seq,
         CASE WHEN is_test THEN 'test' WHEN trigger = 'event' THEN 'event' ELSE 'redelivery' END,
         CASE WHEN queued THEN 'available' WHEN lease_until IS NULL THEN 'backoff' WHEN sending THEN 'sending' ELSE 'leased' END,
         attempts > 0, next_attempt_at, CASE WHEN NOT queued THEN lease_until END, 0, started, stalled_since
  FROM deliveries WHERE status = 'pending';
  CREATE INDEX queue_waiting ON queue (receiver_id, state, priority, is_retry, available_at, seq)
    WHERE state IN ('available', 'backoff');
  CREATE INDEX queue_leases ON queue (lease_until) WHERE lease_until IS NOT NULL;

  -- The processes that are running, what keeps each from sending, and the key that it encrypts with.
  CREATE TABLE processes (
    id uuid PRIMARY KEY,
    is_sender boolean NOT NULL,
    fault text,
    key_id text NOT NULL,
    expires_at timestamptz NOT NULL
  );
  CREATE INDEX processes_by_expiry ON processes (expires_at);

  ALTER TABLE paces ADD COLUMN pace jsonb;
  UPDATE paces SET last_send_at = date_trunc('milliseconds', last_send_at), pace = CASE WHEN send_window IS NOT NULL THEN
    send_window - 'narrowedAt' - 'isTimingOut' || jsonb_strip_nulls(jsonb_build_object(
      'slowedAt', send_window->'narrowedAt',
      'notBefore', coalesce(extract(epoch FROM not_before) * 1000, 0),
      'timeouts', CASE WHEN (send_window->'isTimingOut')::boolean
                       THEN jsonb_build_object('count', 1, 'since', send_window->'narrowedAt', 'restUntil', 0) END
    )) END;
  ALTER TABLE paces DROP COLUMN send_window, DROP COLUMN not_before`;

/** Without the default status and the old name of a column, a process of an earlier release can add nothing. */
const JOURNAL = `
  DROP FUNCTION note_line_changes, add_to_feed, remove_from_feed CASCADE;
  DROP TABLE lines, line_changes;
  ALTER TABLE events RENAME filtered_out TO type_filtered_out;
  ALTER TABLE deliveries RENAME started TO has_workflow;
  ALTER TABLE deliveries
    ALTER status DROP DEFAULT,
    DROP COLUMN queued, DROP COLUMN lease_until, DROP COLUMN sending, DROP COLUMN next_attempt_at, DROP COLUMN stalled_since,
    -- Its run's, so that no body is read to filter by it. Empty for a notice, and for what succeeded before this column.
    ADD COLUMN kind text NOT NULL DEFAULT '',
    -- Whether it is its event's latest entry at its receiver, which has not got that event and is not about to.
    ADD COLUMN is_undelivered boolean NOT NULL DEFAULT false,
    ADD COLUMN auto_recoveries smallint NOT NULL DEFAULT 0;

  UPDATE deliveries d SET
    kind = coalesce((
      SELECT event_kind(substring(head FOR position(',"status":"' IN head)))
      FROM (SELECT substring(body FOR 2000) AS head FROM events WHERE id = d.event_id OFFSET 0) event
    ), ''),
    (is_undelivered, auto_recoveries) = (
      SELECT d.status <> 'pending' AND NOT d.is_test AND NOT bool_or(seq > d.seq OR status IN ('pending', 'succeeded')),
             count(*) FILTER (WHERE trigger = 'auto' AND NOT is_probe)
      FROM deliveries WHERE event_id = d.event_id AND receiver_id = d.receiver_id
    )
  WHERE status <> 'succeeded';
  ALTER TABLE deliveries DROP COLUMN is_probe;

  CREATE INDEX deliveries_pending ON deliveries (created_at) WHERE status = 'pending';
  CREATE INDEX undelivered_by_creation ON deliveries (receiver_id, created_at, seq) WHERE is_undelivered;
  CREATE INDEX undelivered_by_change ON deliveries (receiver_id, changed_at, seq) WHERE is_undelivered;
  CREATE INDEX undelivered_by_kind ON deliveries (receiver_id, event_type, kind) WHERE is_undelivered;
  CREATE INDEX feed_unnumbered_by_age ON feed (accepted_at) WHERE position IS NULL;
  DROP INDEX events_by_account;
  DROP FUNCTION lock_and_count_sends, delivery_place, delivery_lane, lane_key, event_kind CASCADE;

  -- Attempts that began before counted_through, in periods of five minutes.
  CREATE TABLE attempt_counts (
    receiver_id uuid NOT NULL REFERENCES receivers ON DELETE CASCADE,
    start timestamptz NOT NULL,
    succeeded integer NOT NULL,
    failed integer NOT NULL,
    PRIMARY KEY (receiver_id, start)
  );
  CREATE INDEX attempt_counts_by_age ON attempt_counts (start);
  CREATE TABLE attempts_counted (counted_through timestamptz NOT NULL);
  INSERT INTO attempts_counted VALUES (date_trunc('hour', now() - interval '1 day', 'UTC'));
  CREATE INDEX attempts_by_age ON attempts (started_at)`;

const HEALTH = `
  ALTER TABLE receiver_health RENAME tell_undelivered_at TO notice_at;
  ALTER INDEX receiver_health_tell_undelivered_at RENAME TO receiver_health_notice_at;
  ALTER TABLE receiver_health
    ADD COLUMN failures integer NOT NULL DEFAULT 0,
    ADD COLUMN has_given_up boolean NOT NULL DEFAULT false,
    ADD COLUMN has_untold boolean NOT NULL DEFAULT false;
  UPDATE receiver_health SET
    failures = (failing_since IS NOT NULL)::integer, has_given_up = probe_at IS NOT NULL,
    has_untold = notice_at IS NOT NULL, probe_at = nullif(probe_at, 'infinity')
  WHERE failing_since IS NOT NULL OR notice_at IS NOT NULL;
  CREATE INDEX receiver_health_last_success_at ON receiver_health (last_success_at)`;

export class AddQueue1798700000000 implements MigrationInterface {
  readonly transaction = false;

  /** One transaction, which reads every entry that has not succeeded. */
  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasTable('queue')) return;
    await briefly(
      runner,
      `LOCK TABLE receivers, events, deliveries, attempts, receiver_health, paces, lines, line_changes, feed;
       ${QUEUE}; ${JOURNAL}; ${HEALTH};
       ANALYZE queue, deliveries`,
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
