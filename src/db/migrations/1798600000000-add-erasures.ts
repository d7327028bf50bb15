import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

export class AddErasures1798600000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      `
      -- Those that are under way.
      CREATE TABLE IF NOT EXISTS erasures (
        id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
        account_id text COLLATE "C" NOT NULL UNIQUE,
        began_at timestamptz NOT NULL DEFAULT now()
      );

      -- SHA-256 of the ids of erased accounts and of their events, by which a late report is refused.
      CREATE TABLE IF NOT EXISTS tombstones (hash bytea PRIMARY KEY, erased_at timestamptz NOT NULL);
      CREATE INDEX IF NOT EXISTS tombstones_by_age ON tombstones (erased_at);

      -- The RunCompletion workflows whose histories hold a report. An event of 0.2.0 or earlier knows only the run's id.
      CREATE TABLE IF NOT EXISTS report_workflows (
        run_id uuid PRIMARY KEY,
        workflow_id text,
        account_hash bytea,
        noted_at timestamptz NOT NULL DEFAULT now(),
        delete_at timestamptz
      );
      CREATE INDEX IF NOT EXISTS report_workflows_by_account ON report_workflows (account_hash) WHERE delete_at IS NULL;
      CREATE INDEX IF NOT EXISTS report_workflows_by_age ON report_workflows (noted_at) WHERE delete_at IS NULL;
      CREATE INDEX IF NOT EXISTS report_workflows_due ON report_workflows (delete_at) WHERE delete_at IS NOT NULL`,
    );
    await briefly(
      runner,
      `ALTER TABLE stored_replies
         ALTER COLUMN sealed_reply DROP NOT NULL,
         -- The request that is at work under this key.
         ADD COLUMN IF NOT EXISTS claim uuid,
         ADD COLUMN IF NOT EXISTS receiver_ids uuid[],
         -- The refusal that has taken the reply's place.
         ADD COLUMN IF NOT EXISTS ended_as text`,
    );
    await briefly(
      runner,
      `ALTER TABLE receivers
         -- When the runs finished that it is owed for receivers that it replaced or took over from.
         ADD COLUMN IF NOT EXISTS inherited tstzmultirange NOT NULL DEFAULT '{}',
         -- Whether it was rotated or moved since it was made, which no import undoes.
         ADD COLUMN IF NOT EXISTS is_altered boolean NOT NULL DEFAULT false`,
    );
    await briefly(runner, '-- Null once erased.\nALTER TABLE events ALTER COLUMN body DROP NOT NULL');
    await briefly(
      runner,
      'ALTER TABLE deliveries ADD COLUMN IF NOT EXISTS is_stopped_by_operator boolean NOT NULL DEFAULT false',
    );

    await runner.query(`
      UPDATE receivers SET is_altered = true WHERE id IN (
        SELECT receiver_id FROM audit_log
        WHERE action = 'receiver.secret_rotated' OR action = 'receiver.updated' AND 'url' = ANY (fields)
      )`);
    // At an active receiver, the service itself cancels only what it sends again, or what has waited a day at least.
    await runner.query(`
      UPDATE deliveries SET is_stopped_by_operator = true
      WHERE status = 'cancelled' AND changed_at < created_at + interval '1 day'
        AND receiver_id IN (SELECT id FROM receivers WHERE disabled_at IS NULL)`);

    await buildIndex(runner, 'receivers_by_end', `receivers (account_id, coalesce(disabled_at, 'infinity'))`);
    await buildIndex(runner, 'portal_sessions_by_account', 'portal_sessions (account_id)');
    await buildIndex(runner, 'stored_replies_by_account', 'stored_replies (account_id)');
    await buildIndex(runner, 'stored_replies_by_receiver', 'stored_replies USING gin (receiver_ids)');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
