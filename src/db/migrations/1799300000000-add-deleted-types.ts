import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

export class AddDeletedTypes1799300000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      'CREATE TABLE IF NOT EXISTS deleted_event_types (name text COLLATE "C" PRIMARY KEY)',
    );
    // Whether the erasure found anything to erase. It is null where 0.3.0, which did not record this, wrote the row.
    for (const table of ['erasures', 'tombstones'])
      await briefly(runner, `ALTER TABLE ${table} ADD COLUMN IF NOT EXISTS had_data boolean`);

    await buildIndex(runner, 'events_by_declared_type', 'events (account_id, type) WHERE run_id IS NULL');
    // 0.3.0 kept no list of deleted types, but their events and subscriptions still name them.
    await runner.query(`
      INSERT INTO deleted_event_types
      SELECT name FROM (
        SELECT type FROM events WHERE run_id IS NULL UNION SELECT unnest(event_types) FROM receivers
      ) used (name)
      WHERE name NOT IN (SELECT name FROM event_types) AND name NOT IN (
        '', 'agent.run.succeeded', 'agent.run.failed', 'agent.run.no_signal', 'webhook.test',
        'receiver.failing', 'receiver.recovered', 'receiver.events_undelivered'
      )
      ON CONFLICT DO NOTHING`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
