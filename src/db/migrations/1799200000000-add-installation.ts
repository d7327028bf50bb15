import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly } from './online.js';

export class AddInstallation1799200000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(runner, `CREATE TABLE IF NOT EXISTS installation (id uuid PRIMARY KEY)`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
