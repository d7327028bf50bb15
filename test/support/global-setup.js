import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import process from 'node:process';
import { URL } from 'node:url';
import pg from 'pg';
import { findConnection } from '../../dist/db/connection/connection.js';
import { migrate } from '../../dist/db/migrations/migrate.js';
import { startPostgres } from '../../dist/local/postgres.js';
import { startTemporal } from '../../dist/local/temporal.js';

const TEMPLATE = 'migrated';

/** This server's data is thrown away. Tests that crash PostgreSQL start their own server, which syncs to disk. */
const SETTINGS = { fsync: 'off', full_page_writes: 'off' };

/** Makes the database that `cloneDatabase` copies. */
async function createTemplate(serverUrl) {
  const client = new pg.Client(serverUrl);
  await client.connect();
  await client.query(`CREATE DATABASE ${TEMPLATE}`);
  await client.end();
  await migrate(await findConnection({ url: new URL(TEMPLATE, serverUrl).href, env: {} }));
}

/** One PostgreSQL and one Temporal for the run. Each test file takes a database and a task queue of its own. */
export default async function setUp() {
  const dataDir = await mkdtemp(join(tmpdir(), 'olesa-test-'));
  const options = { dataDir, env: process.env, progress: (line) => process.stderr.write(`${line}\n`) };
  const [postgres, temporal] = await Promise.all([
    startPostgres({ ...options, settings: SETTINGS }),
    startTemporal(options),
  ]);
  globalThis.olesaServers = { dataDir, postgres, temporal };
  await createTemplate(postgres.url);
  process.env.TEST_POSTGRES_URL = postgres.url;
  process.env.TEST_TEMPLATE_DATABASE = TEMPLATE;
  process.env.TEST_TEMPORAL_ADDRESS = temporal.address;
  process.env.TEST_TEMPORAL_BINARY = temporal.binary;
}
