import { basename, dirname, join } from 'node:path';
import { cachePath, installOnce, isInstalled } from './cache.js';
import { onPath, run } from './programs.js';
import { type Source, withProgress } from './sources.js';
import { spawnTethered } from './tether.js';

/** Returns the path of `program` from a conda-forge package, which is installed into the user's cache on first use. */
export function fromCondaForge(name: string, version: string, program: string): Source {
  return async (search) => {
    const { env } = search;
    const prefix = cachePath(`${name}-${version}`, env);
    if (!isInstalled(prefix)) {
      const installer = await findInstaller(env);
      if (installer === undefined) return undefined;
      await withProgress(`Installing ${name} ${version} from conda-forge into ${prefix}`, search, () =>
        installOnce(prefix, () => install(installer, `${name}=${version}`, prefix, env)),
      );
    }
    return join(prefix, 'bin', program);
  };
}

async function findInstaller(env: NodeJS.ProcessEnv): Promise<string | undefined> {
  const found = await Promise.all(['micromamba', 'mamba', 'conda'].map((name) => onPath(name, env)));
  // After `shell init`, these commands are shell functions, and only a variable gives the program's path.
  return found.flat()[0] ?? (env.MAMBA_EXE || env.CONDA_EXE || undefined);
}

async function install(
  installer: string,
  spec: string,
  prefix: string,
  env: NodeJS.ProcessEnv,
): Promise<void> {
  const child = await spawnTethered({
    name: `Installing ${spec} with ${basename(installer)}`,
    command: installer,
    args: ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', spec],
    env,
    logFile: join(dirname(prefix), 'install.log'),
    orphanSignal: 'KILL',
  });
  await child.succeeds();
  // Whatever root's umask, the unprivileged user that runs PostgreSQL must be able to read it.
  if (process.getuid?.() === 0) await run('/bin/chmod', ['-R', 'a+rX', prefix]);
}
