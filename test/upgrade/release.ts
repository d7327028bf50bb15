import { execFile } from 'node:child_process';
import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { cachePath, installOnce } from '../../src/local/cache.js';

const run = promisify(execFile);
const REPOSITORY = fileURLToPath(new URL('../..', import.meta.url));

/** Builds a commit with its own packages, unless the cache has it, and returns the path of its command. */
export async function buildRelease(commit: string): Promise<string> {
  const folder = cachePath(`release-${commit}`, process.env);
  await installOnce(folder, async () => {
    const archive = join(folder, 'source.tar');
    await mkdir(folder);
    await run('git', ['archive', '--output', archive, commit], { cwd: REPOSITORY });
    await run('tar', ['-xf', archive], { cwd: folder });
    await rm(archive);
    await run('sh', ['scripts/ready.sh'], { cwd: folder });
  });
  return join(folder, 'dist/cli/main.js');
}

/** The releases that users upgrade from. */
export const RELEASES = { '0.1.0': '901c62a', '0.2.0': '98cef27', '0.3.0': '1a7991f' };
export type Version = keyof typeof RELEASES;
