import { DataSource, MigrationExecutor } from 'typeorm';
import { DB_CONNECT_TIMEOUT_MS } from '../domain/deadlines.js';
import { CreateSchema1798200000000 } from './migrations/1798200000000-create-schema.js';

const MIGRATIONS = [CreateSchema1798200000000];

/** Applies what is new in one transaction, and returns the names. Processes that start together take turns. */
export async function migrate(url: string): Promise<string[]> {
  const source = await new DataSource({
    type: 'postgres',
    url,
    migrations: MIGRATIONS,
    connectTimeoutMS: DB_CONNECT_TIMEOUT_MS,
  }).initialize();
  try {
    const runner = source.createQueryRunner();
    await runner.query(`SELECT pg_advisory_lock(hashtext('olesa-webhooks'), hashtext('migrations'))`);
    const applied = await new MigrationExecutor(source, runner).executePendingMigrations();
    return applied.map(({ name }) => name);
  } finally {
    await source.destroy();
  }
}
