import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import process from 'node:process';
import { startPostgres } from '../../dist/local/postgres.js';
import { startTemporal } from '../../dist/local/temporal.js';

/** One PostgreSQL and one Temporal for the run. Each test file takes a database and a task queue of its own. */
export default async function setUp() {
  const dataDir = await mkdtemp(join(tmpdir(), 'olesa-test-'));
  const options = { dataDir, env: process.env, progress: (line) => process.stderr.write(`${line}\n`) };
  const [postgres, temporal] = await Promise.all([startPostgres(options), startTemporal(options)]);
  globalThis.olesaServers = { dataDir, postgres, temporal };
  process.env.TEST_POSTGRES_URL = postgres.url;
  process.env.TEST_TEMPORAL_ADDRESS = temporal.address;
  process.env.TEST_TEMPORAL_BINARY = temporal.binary;
}
