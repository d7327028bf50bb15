import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

const RECORD = `
  ALTER TABLE audit_log
    ALTER account_id DROP NOT NULL, ALTER receiver_id DROP NOT NULL,
    ADD COLUMN entry_id uuid, ADD COLUMN subject_id text, ADD COLUMN host text, ADD COLUMN reason text;

  -- An entry from its commit until it has been logged. The id is that of its row in audit_log, which an erasure may delete.
  CREATE TABLE unlogged_entries (
    id bigint PRIMARY KEY,
    line jsonb NOT NULL,
    generation bigint,
    number bigint,
    taken_at timestamptz
  );

  -- How far the entries have been numbered. A restore leaves how far it found the log to go, and a process then begins a generation.
  CREATE TABLE audit_position (
    is_only_row boolean PRIMARY KEY DEFAULT true CHECK (is_only_row),
    generation bigint NOT NULL,
    last_number bigint NOT NULL DEFAULT 0,
    follows jsonb,
    is_restored boolean NOT NULL DEFAULT false
  );
  INSERT INTO audit_position (generation) VALUES ((extract(epoch FROM now()) * 1000)::bigint);

  -- What a cursor names. An event that is reported again after a restore gets another. Earlier rows go by their event's id.
  ALTER TABLE feed ADD COLUMN tag uuid;
  ALTER TABLE feed ALTER tag SET DEFAULT gen_random_uuid()`;

export class AddRecord1799400000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (!(await runner.hasTable('audit_position'))) await briefly(runner, RECORD);
    await buildIndex(runner, 'audit_log_by_action', 'audit_log (action, at, id)');
    await buildIndex(runner, 'audit_log_by_entry', 'audit_log (entry_id)');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
