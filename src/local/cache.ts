import { existsSync } from 'node:fs';
import { chmod, mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { lockFolder } from './folder-lock.js';

const INSTALL_WAIT_MS = 30 * 60_000;

/** Where `name` is installed for this user. Root's cache is outside its home, which PostgreSQL's user cannot enter. */
export function cachePath(name: string, env: NodeJS.ProcessEnv): string {
  const base =
    process.platform === 'linux' && process.getuid?.() === 0
      ? '/var/cache'
      : env.XDG_CACHE_HOME || join(env.HOME || homedir(), '.cache');
  return resolve(base, 'olesa-webhooks', name, 'files');
}

export function isInstalled(path: string): boolean {
  return existsSync(join(path, '.installed'));
}

/**
 * Calls `install` to create `path`, unless an earlier call finished that. Callers in other processes wait, and the
 * files of an interrupted call are discarded. It installs in place, because conda's files cannot be moved.
 */
export async function installOnce(path: string, install: () => Promise<void>): Promise<void> {
  if (isInstalled(path)) return;
  const entry = dirname(path);
  await mkdir(entry, { recursive: true });
  await Promise.all([entry, dirname(entry)].map((folder) => chmod(folder, 0o755)));
  const release = await lockFolder(entry, INSTALL_WAIT_MS);
  try {
    if (isInstalled(path)) return;
    await rm(path, { recursive: true, force: true, maxRetries: 5 });
    await install();
    await writeFile(join(path, '.installed'), '');
  } finally {
    await release();
  }
}
