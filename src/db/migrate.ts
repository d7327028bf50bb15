import { setTimeout } from 'node:timers/promises';
import { DataSource, MigrationExecutor, type QueryRunner } from 'typeorm';
import { DB_CONNECT_TIMEOUT_MS } from '../domain/deadlines.js';
import { CreateSchema1798200000000 } from './migrations/1798200000000-create-schema.js';
import { AddLines1798300000000 } from './migrations/1798300000000-add-lines.js';
import { AddControls1798400000000 } from './migrations/1798400000000-add-controls.js';
import { AddFeed1798500000000 } from './migrations/1798500000000-add-feed.js';

const MIGRATIONS = [
  CreateSchema1798200000000,
  AddLines1798300000000,
  AddControls1798400000000,
  AddFeed1798500000000,
];

const TRY_LOCK = `SELECT pg_try_advisory_lock(hashtext('olesa-webhooks'), hashtext('migrations')) AS locked`;
const ASK_AGAIN_MS = 100;

/** Asks again and again, since a session that waited for the lock would hold up the other's index builds. */
async function lock(runner: QueryRunner): Promise<void> {
  while (!(await runner.manager.query<[{ locked: boolean }]>(TRY_LOCK))[0].locked)
    await setTimeout(ASK_AGAIN_MS);
}

/** Applies what is new, and returns the names. Processes that start together take turns. */
export async function migrate(url: string): Promise<string[]> {
  const source = await new DataSource({
    type: 'postgres',
    url,
    migrations: MIGRATIONS,
    connectTimeoutMS: DB_CONNECT_TIMEOUT_MS,
  }).initialize();
  try {
    const runner = source.createQueryRunner();
    await lock(runner);
    const executor = new MigrationExecutor(source, runner);
    executor.transaction = 'each';
    return (await executor.executePendingMigrations()).map(({ name }) => name);
  } finally {
    await source.destroy();
  }
}
