import { existsSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fromCondaForge } from './conda.js';
import { onPath, run } from './programs.js';
import { firstFound, type Search, type Source } from './sources.js';
import { serverEnv, type User } from './tether.js';

const OLDEST_MAJOR = 15;
const CONDA = { major: 18, version: '18.6' };

/** Folders that hold one installation per version: Debian's, Homebrew's two, and Red Hat's. */
const INSTALL_ROOTS = [
  { root: '/usr/lib/postgresql', name: /^\d+$/ },
  { root: '/opt/homebrew/opt', name: /^postgresql/ },
  { root: '/usr/local/opt', name: /^postgresql/ },
  { root: '/usr', name: /^pgsql-/ },
];

export interface PostgresSearch extends Search {
  /** The user who must be able to run PostgreSQL, if that is not this process's user. */
  user?: User;
  /** Data that exists already. Only the major version that made it can read it. */
  existing?: { folder: string; major: number };
}

/** The folder that holds `postgres` and `initdb`. */
export async function findPostgres(search: PostgresSearch, sources?: Source[]): Promise<string> {
  const major = search.existing?.major ?? CONDA.major;
  const version = major === CONDA.major ? CONDA.version : String(major);
  sources ??= [() => onMachine(search), fromCondaForge('postgresql', version, 'postgres')];
  return dirname(await firstFound(sources, search, advice(search, version)));
}

function advice({ existing }: PostgresSearch, version: string): string {
  const [wanted, apt, brew] = existing
    ? [`${existing.major}, which made ${existing.folder},`, `postgresql-${existing.major}`, existing.major]
    : [`${OLDEST_MAJOR} or later`, 'postgresql', CONDA.major];
  return [
    `PostgreSQL ${wanted} was not found and could not be installed. Do one of these, then try again:`,
    `install it: \`apt-get install ${apt}\` or \`brew install postgresql@${brew}\``,
    `put micromamba, mamba or conda on PATH, and postgresql=${version} is installed from conda-forge for you`,
    ...(existing ? ['delete that folder, and its data with it, to start afresh'] : []),
  ].join('\n  - ');
}

async function onMachine(search: PostgresSearch): Promise<string | undefined> {
  for (const candidate of [...(await onPath('postgres', search.env)), ...(await inUsualFolders())]) {
    const postgres = await realpath(candidate);
    if (!existsSync(join(dirname(postgres), 'initdb'))) continue;
    const major = await majorVersion(postgres, search);
    if (search.existing ? major === search.existing.major : major >= OLDEST_MAJOR) return postgres;
  }
  return undefined;
}

/** Newest first. */
async function inUsualFolders(): Promise<string[]> {
  const found: string[] = [];
  for (const { root, name } of INSTALL_ROOTS) {
    const entries = await readdir(root).catch(() => []);
    const versions = entries.filter((entry) => name.test(entry));
    versions.sort((a, b) => b.localeCompare(a, 'en', { numeric: true }));
    found.push(...versions.map((version) => join(root, version, 'bin', 'postgres')));
  }
  return found.filter((path) => existsSync(path));
}

/** NaN when the user cannot run it, as with an installation inside root's home. */
async function majorVersion(postgres: string, { env, user }: PostgresSearch): Promise<number> {
  try {
    const { stdout } = await run(postgres, ['--version'], { ...user, cwd: '/', env: serverEnv(env) });
    return Number(/\(PostgreSQL\) (\d+)/.exec(stdout)?.[1]);
  } catch {
    return NaN;
  }
}
