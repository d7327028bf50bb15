import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

export class AddEventTypes1798800000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      `-- The platform's own. Nothing refers to a row, since what is stored outlives its type.
       CREATE TABLE IF NOT EXISTS event_types (name text COLLATE "C" PRIMARY KEY, description json NOT NULL, example json NOT NULL);
       ALTER TABLE events ALTER run_id DROP NOT NULL;
       ALTER TABLE deliveries ALTER run_id DROP NOT NULL;
       ALTER TABLE report_workflows ADD COLUMN IF NOT EXISTS event_id uuid`,
    );
    await buildIndex(
      runner,
      'report_workflows_by_event',
      'report_workflows (event_id) WHERE delete_at IS NULL',
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
