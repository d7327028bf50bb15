import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import pg from 'pg';
import { codeOf, explaining, LocalError } from './local-error.js';
import { choosePort, LOOPBACK } from './ports.js';
import { findPostgres } from './postgres-binary.js';
import { clusterMajor, createCluster, postgresFiles, SUPERUSER } from './postgres-cluster.js';
import { clusterName, outwaitPredecessor, pidFile, PREDECESSOR_WAIT_MS } from './postgres-predecessor.js';
import { handOver, postgresUser } from './postgres-user.js';
import { type Program, serverEnv, spawnTethered, type Tethered } from './tether.js';

export interface PostgresOptions {
  dataDir: string;
  env: NodeJS.ProcessEnv;
  /** Default: any free port. */
  port?: number;
  /** Each is passed as `-c name=value`. */
  settings?: Record<string, string>;
  progress?: (line: string) => void;
}

export interface LocalPostgres {
  /** The superuser's URL for the database `postgres`. */
  url: string;
  port: number;
  /** The postmaster. */
  pid: number;
  /** Resolves when the postmaster has exited, for whatever reason. */
  exited: Promise<void>;
  /** `immediate` skips the last checkpoint, so the next start recovers as from a crash. */
  stop(mode?: 'fast' | 'immediate'): Promise<void>;
}

const INVALID_PASSWORD = '28P01';

/** Runs PostgreSQL on loopback, with its data, password and log in `dataDir`. Resolves once it accepts a login. */
export function startPostgres(options: PostgresOptions): Promise<LocalPostgres> {
  return explaining('PostgreSQL could not start', async () => {
    const { env, progress } = options;
    const files = postgresFiles(resolve(options.dataDir));
    const { cluster } = files;
    await mkdir(files.dataDir, { recursive: true, mode: 0o700 });

    const user = await postgresUser(cluster);
    const major = await clusterMajor(cluster);
    const existing = major === undefined ? undefined : { folder: cluster, major };
    const binDir = await findPostgres({ env, progress, user, existing });
    if (!existing) await createCluster(files, { binDir, user, env });

    const pastPredecessor = await outwaitPredecessor(cluster);
    const port = await choosePort(options.port, 'PostgreSQL');
    const password = (await readFile(files.passwordFile, 'utf8')).trim();
    const url = `postgres://${SUPERUSER}:${encodeURIComponent(password)}@${LOOPBACK}:${port}/postgres`;

    const { path, access } = await handOver(cluster, user);
    const settings = {
      fsync: 'on',
      max_connections: '200',
      ...options.settings,
      listen_addresses: LOOPBACK,
      port: String(port),
      unix_socket_directories: '',
      cluster_name: await clusterName(cluster),
    };
    const program: Program = {
      name: 'PostgreSQL',
      command: join(binDir, 'postgres'),
      args: ['-D', path, ...Object.entries(settings).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
      env: { ...serverEnv(env), ...pastPredecessor },
      logFile: files.logFile,
      orphanSignal: 'INT',
      ...access,
    };
    const server = await launch(program, cluster, () => logIn(url, files.passwordFile));

    return {
      url,
      port,
      pid: server.pid,
      exited: server.exited,
      stop: (mode = 'fast') => server.stop(mode === 'immediate' ? 'SIGQUIT' : 'SIGINT'),
    };
  });
}

/**
 * The backends of a killed postmaster remain for a moment, and a new postmaster cannot start until they are gone. A
 * start that is refused for that reason leaves the old pid file in place, and is tried again.
 */
async function launch(program: Program, cluster: string, probe: () => Promise<void>): Promise<Tethered> {
  const deadline = performance.now() + PREDECESSOR_WAIT_MS;
  for (;;) {
    const server = await spawnTethered(program);
    try {
      await server.answers(probe);
      return server;
    } catch (error) {
      if (!existsSync(pidFile(cluster)) || performance.now() > deadline) throw error;
      await setTimeout(250);
    }
  }
}

async function logIn(url: string, passwordFile: string): Promise<void> {
  const client = new pg.Client({ connectionString: url, ssl: false, connectionTimeoutMillis: 5_000 });
  client.on('error', () => undefined);
  try {
    await client.connect();
  } catch (error) {
    if (codeOf(error) !== INVALID_PASSWORD) throw error;
    throw new LocalError(`PostgreSQL refused the password in ${passwordFile}.`);
  } finally {
    await client.end();
  }
}
