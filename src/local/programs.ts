import { execFile } from 'node:child_process';
import { resolve } from 'node:path';
import { promisify } from 'node:util';
import which from 'which';

export const run = promisify(execFile);

/** Every executable called `name` on the PATH of `env`, in order, as absolute paths. */
export async function onPath(name: string, env: NodeJS.ProcessEnv): Promise<string[]> {
  // Given an empty path, `which` would search this process's own PATH.
  if (!env.PATH) return [];
  const found = await which(name, { path: env.PATH, all: true }).catch(() => []);
  return found.map((path) => resolve(path));
}
