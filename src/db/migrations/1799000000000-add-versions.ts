import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly } from './online.js';

export class AddVersions1799000000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      `-- It rises with a change of settings or secret.
       ALTER TABLE receivers ADD COLUMN IF NOT EXISTS version integer NOT NULL DEFAULT 1;
       ALTER TABLE attempts ADD COLUMN IF NOT EXISTS host text;
       ALTER TABLE feed ADD COLUMN IF NOT EXISTS is_test boolean NOT NULL DEFAULT false;
       -- Whom a link is for.
       ALTER TABLE portal_sessions ADD COLUMN IF NOT EXISTS actor_name text;
       ALTER TABLE audit_log ADD COLUMN IF NOT EXISTS actor_name text`,
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
