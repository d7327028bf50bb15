import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import pg from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';
import { DB_CONNECT_TIMEOUT_MS } from '../domain/deadlines.js';

/** libpq's parameters that the driver reads differently, or not from the environment. */
const VARIABLES = {
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  options: 'PGOPTIONS',
};

/** The modes to try for each `sslmode`, in order. `no-verify` is the driver's own. */
const MODES_TO_TRY: Partial<Record<string, string[]>> = {
  disable: ['disable'],
  allow: ['disable', 'require'],
  prefer: ['require', 'disable'],
  require: ['require'],
  'no-verify': ['prefer'],
  'verify-ca': ['verify-ca'],
  'verify-full': ['verify-full'],
};

/** A database's address, with the environment whose `PG*` variables complete it. */
export interface DatabaseAddress {
  url: string;
  env: Record<string, string | undefined>;
}

/** A way to connect that is known to work. */
export interface Connection {
  config: pg.ClientConfig;
  /** Behind a pooler nothing may rest on a session: no setting, prepared statement, lock or `LISTEN`. */
  isPooled: boolean;
  /** Whether TLS was demanded of a server whose certificate nobody checks. */
  isUnverified: boolean;
}

function parametersOf({ url, env }: DatabaseAddress): URLSearchParams {
  const parameters = new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
  for (const [name, variable] of Object.entries(VARIABLES)) {
    if (!parameters.has(name) && env[variable]) parameters.set(name, env[variable]);
  }
  // The driver's own `ssl=true` has always meant a full check here.
  const ssl = { true: 'verify-full', 1: 'verify-full', 0: 'disable', 'no-verify': 'no-verify' }[
    parameters.get('ssl') ?? ''
  ];
  if (ssl && !parameters.has('sslmode')) parameters.set('sslmode', ssl);
  for (const name of ['ssl', 'uselibpqcompat']) parameters.delete(name);

  const usualRoot = join(env.HOME ?? homedir(), '.postgresql', 'root.crt');
  if (!parameters.has('sslrootcert') && existsSync(usualRoot)) parameters.set('sslrootcert', usualRoot);
  // Public authorities vouch for a name, and so are of use only when the name is checked.
  const root = parameters.get('sslrootcert');
  if (root === 'system' || (!root && parameters.get('sslmode') === 'verify-ca')) {
    parameters.delete('sslrootcert');
    parameters.set('sslmode', 'verify-full');
  }
  return parameters;
}

function configOf(url: string, parameters: URLSearchParams, sslmode: string): pg.ClientConfig {
  const query = new URLSearchParams({ ...Object.fromEntries(parameters), sslmode });
  return {
    application_name: 'olesa-webhooks',
    ...toClientConfig(parse(`${url.replace(/\?.*/s, '')}?${query.toString()}`, { useLibpqCompat: true })),
    connectionTimeoutMillis: DB_CONNECT_TIMEOUT_MS,
    keepAlive: true,
  };
}

/** A pooler greets its client with a process id of its own making. */
async function isBehindPooler(config: pg.ClientConfig): Promise<boolean> {
  const client = new pg.Client({ ...config, query_timeout: DB_CONNECT_TIMEOUT_MS }).on(
    'error',
    () => undefined,
  );
  try {
    await client.connect();
    const { rows } = await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid');
    return rows[0]?.pid !== (client as { processID?: number }).processID;
  } finally {
    await client.end();
  }
}

/** Connects as `psql` would. Of several failures it throws PostgreSQL's own words, if there are any. */
export async function findConnection(address: DatabaseAddress): Promise<Connection> {
  const parameters = parametersOf(address);
  const sslmode = parameters.get('sslmode') ?? 'prefer';
  const modes = MODES_TO_TRY[sslmode];
  if (!modes) throw new Error(`sslmode must be one of ${Object.keys(MODES_TO_TRY).join(', ')}`);

  const failures: unknown[] = [];
  for (const mode of modes) {
    const config = configOf(address.url, parameters, mode);
    if (config.host?.startsWith('/')) config.ssl = false;
    try {
      const isUnverified = sslmode === 'require' && !parameters.has('sslrootcert');
      return { config, isUnverified, isPooled: await isBehindPooler(config) };
    } catch (failure) {
      failures.push(failure);
    }
  }
  throw failures.find((failure) => failure instanceof pg.DatabaseError) ?? failures.at(-1);
}
