import getPort from 'get-port';
import { startPostgres } from '../../local/postgres.js';
import { startTemporal } from '../../local/temporal.js';
import type { Cleanup } from '../cleanup.js';
import { UserError } from '#receiver/cli/user-error.js';

export interface Servers {
  /** The settings that point to the started servers. */
  env: Record<string, string>;
  /** Rejects when a server exits. */
  failed: Promise<never>;
}

/** Starts PostgreSQL and Temporal, except for a server that `env` already points to. */
export async function startServers(
  dataDir: string,
  env: Record<string, string>,
  cleanup: Cleanup,
): Promise<Servers> {
  const found: Record<string, string> = {};
  const exits: Promise<string>[] = [];
  const progress = console.log;

  if (!env.DATABASE_URL) {
    progress('Starting PostgreSQL…');
    const postgres = await startPostgres({ dataDir, env, progress });
    cleanup.add(() => postgres.stop());
    exits.push(postgres.exited.then(() => 'PostgreSQL'));
    // Any `PG*` variables are meant for another server.
    for (const name of Object.keys(env)) if (name.startsWith('PG')) found[name] = '';
    found.DATABASE_URL = `${postgres.url}?sslmode=disable`;
  }

  if (!env.TEMPORAL_ADDRESS) {
    progress('Starting Temporal…');
    const temporal = await startTemporal({
      dataDir,
      port: await getPort({ port: 7233 }),
      uiPort: await getPort({ port: 8233 }),
      env,
      progress,
    });
    cleanup.add(() => temporal.stop());
    exits.push(temporal.exited.then(() => 'Temporal'));
    Object.assign(found, {
      TEMPORAL_ADDRESS: temporal.address,
      TEMPORAL_NAMESPACE: 'default',
      TEMPORAL_TLS: 'false',
      OLESA_TEMPORAL_UI_URL: temporal.uiUrl,
    });
  }

  const failed = Promise.race(exits).then((name) => {
    throw new UserError(`${name} has exited. Its log is in ${dataDir}.`);
  });
  failed.catch(() => undefined);
  return { env: found, failed };
}
