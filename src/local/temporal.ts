import { existsSync } from 'node:fs';
import { mkdir, rm, stat, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { Connection } from '@temporalio/client';
import { explaining } from './local-error.js';
import { choosePort, isListening, LOOPBACK } from './ports.js';
import { findTemporal } from './temporal-binary.js';
import { serverEnv, spawnTethered } from './tether.js';

export interface TemporalOptions {
  dataDir: string;
  env: NodeJS.ProcessEnv;
  /** Default: any free port. */
  port?: number;
  /** Without this port, there is no Web UI. */
  uiPort?: number;
  progress?: (line: string) => void;
}

export interface LocalTemporal {
  address: string;
  port: number;
  uiUrl: string | undefined;
  /** The Temporal CLI. */
  binary: string;
  /** The server itself. */
  pid: number;
  /** Resolves when the server has exited, for whatever reason. */
  exited: Promise<void>;
  stop(mode?: 'graceful' | 'kill'): Promise<void>;
}

/** Passed as a relative path: SQLite reads it as a URI, where a folder's `#` or `?` would end it. */
const DATABASE = 'temporal.db';

/** A checkpoint stalls one call for tens of milliseconds, and by default comes every few dozen workflows. */
const PRAGMAS = ['journal_mode=WAL', 'synchronous=NORMAL', 'wal_autocheckpoint=8000'];

const DYNAMIC_CONFIG = [
  // Without these two settings, every backoff takes at least about a second.
  'history.timerProcessorMaxTimeShift="10ms"',
  'history.workflowIdReuseMinimalInterval="0s"',
  // One machine gains nothing from a partitioned task queue, and pays for forwarding between its parts.
  'matching.numTaskqueueReadPartitions=1',
  'matching.numTaskqueueWritePartitions=1',
  'frontend.enableServerVersionCheck=false',
];

/** Runs a Temporal server on loopback, with its data and log in `dataDir`. Resolves once `default` is usable. */
export function startTemporal(options: TemporalOptions): Promise<LocalTemporal> {
  return explaining('Temporal could not start', async () => {
    const dataDir = resolve(options.dataDir);
    const binary = await findTemporal(options);
    const port = await choosePort(options.port, 'Temporal');
    const uiPort =
      options.uiPort === undefined ? undefined : await choosePort(options.uiPort, "Temporal's Web UI");

    await mkdir(dataDir, { recursive: true, mode: 0o700 });
    const markUsable = await prepareDatabase(join(dataDir, DATABASE));

    const server = await spawnTethered({
      name: 'Temporal',
      command: binary,
      args: [
        ...['server', 'start-dev', '--ip', LOOPBACK, '--port', String(port), '--db-filename', DATABASE],
        ...(uiPort === undefined ? ['--headless'] : ['--ui-port', String(uiPort)]),
        ...PRAGMAS.flatMap((pragma) => ['--sqlite-pragma', pragma]),
        ...DYNAMIC_CONFIG.flatMap((value) => ['--dynamic-config-value', value]),
      ],
      // With Go's default, the server spends much of its time collecting a small heap.
      env: { ...serverEnv(options.env), GOGC: '400', HOME: dataDir, TEMPORAL_VERSION_CHECK_DISABLED: '1' },
      cwd: dataDir,
      logFile: join(dataDir, 'temporal.log'),
      // A kill loses no SQLite data, and frees the ports for the next start.
      orphanSignal: 'KILL',
    });
    await server.answers(async () => {
      await probe(port, uiPort);
      await markUsable();
    });

    return {
      address: `${LOOPBACK}:${port}`,
      port,
      uiUrl: uiPort === undefined ? undefined : `http://${LOOPBACK}:${uiPort}`,
      binary,
      pid: server.pid,
      exited: server.exited,
      stop: (mode = 'graceful') => server.stop(mode === 'kill' ? 'SIGKILL' : 'SIGTERM'),
    };
  });
}

/**
 * The CLI creates its schema only when the file is missing, so a file from an interrupted first start is discarded. A
 * marker file shows that the first start is unfinished, until the returned function is called.
 */
async function prepareDatabase(database: string): Promise<() => Promise<void>> {
  const marker = `${database}.unfinished`;
  if (existsSync(marker) || !existsSync(database) || (await stat(database)).size === 0) {
    await writeFile(marker, '');
    await Promise.all(['', '-wal', '-shm', '-journal'].map((end) => rm(database + end, { force: true })));
  }
  return () => rm(marker, { force: true });
}

async function probe(port: number, uiPort: number | undefined): Promise<void> {
  // gRPC backs off for a second after a refused connection, so the ports are checked with plain TCP first.
  for (const each of uiPort === undefined ? [port] : [port, uiPort]) {
    if (!(await isListening(each))) throw new Error(`nothing listens on port ${each}`);
  }
  const connection = Connection.lazy({
    address: `${LOOPBACK}:${port}`,
    interceptors: [],
    channelArgs: { 'grpc.enable_http_proxy': 0 },
  });
  try {
    await connection.withDeadline(Date.now() + 5_000, async () => {
      await connection.workflowService.describeTaskQueue({
        namespace: 'default',
        taskQueue: { name: 'probe' },
      });
    });
  } finally {
    await connection.close();
  }
}
