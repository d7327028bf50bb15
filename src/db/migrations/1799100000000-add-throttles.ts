import type { MigrationInterface, QueryRunner } from 'typeorm';
import { briefly, buildIndex } from './online.js';

/** A converted timeout streak starts with no events counted, so that the events waiting on its cooldown are tried. */
const THROTTLES = `
  ALTER TABLE paces RENAME TO throttles;
  ALTER TABLE throttles RENAME pace TO throttle;
  UPDATE throttles SET throttle = jsonb_strip_nulls(jsonb_build_object(
    'window', CASE WHEN (throttle->>'spacingMs')::float > 0 THEN 50 / (50 + (throttle->>'spacingMs')::float)
                   ELSE least((throttle->>'size')::float, 32) END,
    'answers', throttle->'borne', 'isHanging', throttle ? 'timeouts', 'notBefore', throttle->'notBefore',
    'streak', CASE WHEN throttle ? 'timeouts' THEN jsonb_build_object(
      'since', throttle#>'{timeouts,since}', 'timeouts', throttle#>'{timeouts,count}',
      'cooldownUntil', throttle#>'{timeouts,restUntil}', 'events', 0, 'newEventAt', 0
    ) END
  )) WHERE throttle IS NOT NULL;

  ALTER TABLE receiver_health ADD COLUMN last_answer_at timestamptz;
  UPDATE receiver_health SET last_answer_at = greatest(
    last_success_at, CASE WHEN error IN ('http_status', 'redirect') THEN last_failure_at END
  );

  ALTER TABLE processes ADD COLUMN is_direct boolean NOT NULL DEFAULT false;

  -- When the job last became available, by which a poll finds new work.
  ALTER TABLE queue ADD COLUMN queued_at timestamptz NOT NULL DEFAULT '-infinity';
  ALTER TABLE queue ALTER queued_at SET DEFAULT clock_timestamp()`;

export class AddThrottles1799100000000 implements MigrationInterface {
  readonly transaction = false;

  async up(runner: QueryRunner): Promise<void> {
    if (await runner.hasTable('paces')) await briefly(runner, THROTTLES);
    // `IS NOT NULL` keeps the index from statements that do not search by `queued_at`. They would read all of it.
    await buildIndex(
      runner,
      'queue_recent',
      `queue (queued_at) WHERE state = 'available' AND queued_at IS NOT NULL`,
    );
  }

  down(): Promise<void> {
    return Promise.reject(new Error('Migrations only go forward. Restore a backup instead.'));
  }
}
