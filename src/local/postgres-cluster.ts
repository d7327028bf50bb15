import { randomBytes } from 'node:crypto';
import { mkdtemp, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { codeOf } from './local-error.js';
import { handOver } from './postgres-user.js';
import { serverEnv, spawnTethered, type User } from './tether.js';

export const SUPERUSER = 'postgres';

const STAGING_PREFIX = 'postgres-unfinished-';

export interface PostgresFiles {
  dataDir: string;
  cluster: string;
  passwordFile: string;
  logFile: string;
}

export function postgresFiles(dataDir: string): PostgresFiles {
  return {
    dataDir,
    cluster: join(dataDir, 'postgres-data'),
    passwordFile: join(dataDir, 'postgres.password'),
    logFile: join(dataDir, 'postgres.log'),
  };
}

/** The major version that made the cluster, or undefined if there is no cluster yet. */
export async function clusterMajor(cluster: string): Promise<number | undefined> {
  try {
    return Number.parseInt(await readFile(join(cluster, 'PG_VERSION'), 'utf8'), 10);
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return undefined;
    throw error;
  }
}

/** Creates the cluster and its password in a temporary folder and then renames it, so a cluster is never half made. */
export async function createCluster(
  { dataDir, cluster, passwordFile, logFile }: PostgresFiles,
  { binDir, user, env }: { binDir: string; user: User | undefined; env: NodeJS.ProcessEnv },
): Promise<void> {
  const password = randomBytes(24).toString('hex');
  await writeFile(passwordFile, password, { mode: 0o600, flush: true });

  const staging = await mkdtemp(join(dataDir, STAGING_PREFIX));
  try {
    await writeFile(join(staging, 'password'), password, { mode: 0o600 });
    const { path, access } = await handOver(staging, user);
    const initdb = await spawnTethered({
      name: "PostgreSQL's initdb",
      command: join(binDir, 'initdb'),
      args: [
        ...[`--pgdata=${path}/cluster`, '--encoding=UTF8', '--locale=C'],
        ...[`--username=${SUPERUSER}`, `--pwfile=${path}/password`, '--auth=scram-sha-256'],
      ],
      env: serverEnv(env),
      logFile,
      orphanSignal: 'KILL',
      ...access,
    });
    await initdb.succeeds();
    await rename(join(staging, 'cluster'), cluster);
  } finally {
    const unfinished = (await readdir(dataDir)).filter((name) => name.startsWith(STAGING_PREFIX));
    for (const name of unfinished) await rm(join(dataDir, name), { recursive: true, force: true });
  }
}
