/** Changes to tables that are in use. Each is safe to repeat, as a migration that uses them is no one transaction. */
import { setTimeout } from 'node:timers/promises';
import type { QueryRunner } from 'typeorm';

/** Requests queue behind a change that waits for its lock, so it waits no longer than this, and asks again. */
const LOCK_TIMEOUT = '200ms';
const REST_MS = 500;
const LOCK_NOT_AVAILABLE = '55P03';

/** Runs statements that need a table's lock for a moment, in one transaction. They must rewrite no table. */
export async function briefly(runner: QueryRunner, sql: string): Promise<void> {
  for (;;) {
    try {
      await runner.query(`SET LOCAL lock_timeout = '${LOCK_TIMEOUT}'; ${sql}`);
      return;
    } catch (error) {
      if ((error as { code?: string }).code !== LOCK_NOT_AVAILABLE) throw error;
      await setTimeout(REST_MS);
    }
  }
}

/** Builds an index while its table is written to. A build that was cut short leaves an invalid one to drop. */
export async function buildIndex(runner: QueryRunner, name: string, definition: string): Promise<void> {
  await runner.query(`DROP INDEX CONCURRENTLY IF EXISTS ${name}`);
  await runner.query(`CREATE INDEX CONCURRENTLY ${name} ON ${definition}`);
}
