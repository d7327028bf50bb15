import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

const CHOICES = `
  ALTER TABLE receivers
    ADD COLUMN filter text,
    ADD COLUMN sealed_template text,
    ADD COLUMN is_ordered boolean NOT NULL DEFAULT false,
    -- No job of an ordered receiver has a lower seq, so the search for its first job begins here.
    ADD COLUMN line_start bigint NOT NULL DEFAULT 0;

  -- An earlier release knows no filter or prefix. Without the old names, a process of that release can accept nothing.
  ALTER TABLE events RENAME type_filtered_out TO refused_by_type;
  ALTER TABLE events RENAME kind_filtered_out TO refused_by_kind;
  ALTER TABLE events ADD COLUMN refused_by_filter uuid[];

  ALTER TABLE event_types
    ADD COLUMN schema text,
    ADD COLUMN is_deprecated boolean NOT NULL DEFAULT false,
    -- Null if every account may see the type.
    ADD COLUMN accounts text[];

  -- The start of the reply to a test that got no 2xx.
  ALTER TABLE attempts ADD COLUMN sealed_excerpt text`;

export class AddChoices1799600000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (!(await runner.hasColumn('receivers', 'filter'))) await briefly(runner, CHOICES);
    await buildIndex(
      runner,
      'attempts_with_excerpt',
      'attempts (delivery_id) WHERE sealed_excerpt IS NOT NULL',
    );
    // `IS NOT NULL` keeps the index from statements that do not search by `seq`. They would read a whole backlog.
    await buildIndex(
      runner,
      'queue_in_line',
      `queue (receiver_id, seq) WHERE priority <> 'test' AND seq IS NOT NULL`,
    );
    await buildIndex(runner, 'receivers_ordered', 'receivers (id) WHERE is_ordered');
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
