import { execFile, type ExecFileOptions } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { cachePath, installOnce } from '../../src/local/cache.js';

export const pathOf = (name: string) => fileURLToPath(new URL(`../../${name}`, import.meta.url));

export async function run(command: string, args: string[], options: ExecFileOptions = {}): Promise<string> {
  return (await promisify(execFile)(command, args, { maxBuffer: 1e8, ...options, encoding: 'utf8' })).stdout;
}

/** The folder of a conda-forge package's programs. It is installed once. */
export async function fromConda(name: string): Promise<string> {
  const prefix = cachePath(name, process.env);
  await installOnce(prefix, async () => {
    await run('micromamba', ['create', '--yes', '--prefix', prefix, '--channel', 'conda-forge', name]);
  });
  return join(prefix, 'bin');
}
