import { readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { LocalError } from './local-error.js';
import { poll } from './poll.js';
import { run } from './programs.js';

export const PREDECESSOR_WAIT_MS = 20_000;

export function pidFile(cluster: string): string {
  return join(cluster, 'postmaster.pid');
}

/** A `cluster_name` that identifies this folder's postmaster by its command line. */
export async function clusterName(cluster: string): Promise<string> {
  const { dev, ino } = await stat(cluster, { bigint: true });
  return `olesa-${dev.toString()}-${ino.toString()}-local`;
}

/**
 * Waits for an earlier server on this cluster to stop, without signalling it. Returns the environment that lets the
 * next server ignore a pid file whose pid now belongs to a zombie or another program. PostgreSQL skips its check of the
 * pid in PG_GRANDPARENT_PID, but still refuses to start while any process holds the old shared memory. Deleting the pid
 * file would lose that protection.
 */
export async function outwaitPredecessor(cluster: string): Promise<NodeJS.ProcessEnv> {
  const text = await readFile(pidFile(cluster), 'utf8').catch(() => undefined);
  if (text === undefined) return {};
  const pid = Number.parseInt(text, 10);
  if (Number.isNaN(pid)) {
    await rm(pidFile(cluster), { force: true });
    return {};
  }

  const name = await clusterName(cluster);
  if (!(await poll(async () => !(await commandLine(pid)).includes(name), PREDECESSOR_WAIT_MS))) {
    throw new LocalError(
      `PostgreSQL is already running on ${cluster}, as process ${pid}. Stop that one first.`,
    );
  }
  return { PG_GRANDPARENT_PID: String(pid) };
}

/** The result has no arguments if the process is gone or is a zombie. */
async function commandLine(pid: number): Promise<string> {
  try {
    if (process.platform === 'linux') return await readFile(`/proc/${pid}/cmdline`, 'utf8');
    return (await run('ps', ['-ww', '-o', 'command=', '-p', String(pid)])).stdout;
  } catch {
    return '';
  }
}
