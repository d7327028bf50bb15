import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

export class AddTraffic1798900000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    await briefly(
      runner,
      `-- Events that were accepted, and deliveries that ended, in each minute before counted_through.
       CREATE TABLE IF NOT EXISTS traffic (
         start timestamptz PRIMARY KEY,
         accepted integer NOT NULL,
         succeeded integer NOT NULL,
         failed integer NOT NULL
       );
       CREATE TABLE IF NOT EXISTS traffic_counted AS
       SELECT greatest(now() - interval '1 day', coalesce(min(accepted_at) - interval '1 second', now())) AS counted_through,
              0 AS failing_receivers
       FROM events`,
    );
    await buildIndex(
      runner,
      'receiver_health_failing',
      'receiver_health (receiver_id) WHERE failing_since IS NOT NULL',
    );
    await buildIndex(runner, 'receivers_paused', 'receivers (id) WHERE paused_at IS NOT NULL');
    await buildIndex(runner, 'receivers_by_host', `receivers ((reverse('.' || url_host(url)) COLLATE "C"))`);
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
