import { existsSync } from 'node:fs';
import { BlockList, isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type pg from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';
import { DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';

/** libpq's parameters that the driver reads differently, or not from the environment. */
const VARIABLES = {
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  channel_binding: 'PGCHANNELBINDING',
  options: 'PGOPTIONS',
};

/** The modes in which libpq would fall back, and so let whoever drops one connection choose plain text. */
const OPEN_MODES = ['allow', 'prefer'];
const SSL_MODES = ['disable', ...OPEN_MODES, 'require', 'verify-ca', 'verify-full'];

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** A database's address, with the environment whose `PG*` variables complete it. */
export interface DatabaseAddress {
  url: string;
  env: Record<string, string | undefined>;
}

/** The one way in which a database is reached. It follows from the address, never from what a server says. */
export interface ConnectionPlan {
  config: pg.ClientConfig;
  /** Whether TLS was demanded of a server whose certificate nobody checks. */
  isUnverified: boolean;
  /** Whether the host decided between TLS and plain text, because `sslmode` did not. */
  isByHost: boolean;
}

function parametersOf({ url, env }: DatabaseAddress): URLSearchParams {
  const parameters = new URLSearchParams(/\?(.*)/s.exec(url)?.[1]);
  // Of a parameter that is given twice the last counts, as in libpq.
  for (const [name, value] of [...parameters]) parameters.set(name, value);
  for (const [name, variable] of Object.entries(VARIABLES)) {
    if (!parameters.has(name) && env[variable]) parameters.set(name, env[variable]);
  }
  const usualRoot = join(env.HOME ?? homedir(), '.postgresql', 'root.crt');
  if (!parameters.has('sslrootcert') && existsSync(usualRoot)) parameters.set('sslrootcert', usualRoot);
  return parameters;
}

function refuseUnsupported(parameters: URLSearchParams): void {
  for (const name of ['ssl', 'uselibpqcompat']) {
    if (parameters.has(name))
      throw new Error(`${name}= is not supported; remove it, and set sslmode as for psql`);
  }
  if (!SSL_MODES.includes(parameters.get('sslmode') ?? 'prefer')) {
    throw new Error(`sslmode (or PGSSLMODE) must be one of ${SSL_MODES.join(', ')}`);
  }
  // The driver binds only when the server offers to, and hands the password to one that asks for it outright.
  if (!['disable', 'prefer'].includes(parameters.get('channel_binding') ?? 'prefer')) {
    throw new Error(
      'channel_binding (or PGCHANNELBINDING) cannot be required; remove it, and check the server with sslmode=verify-full',
    );
  }
}

/** The host that the driver would pick. A list is refused here, as the driver takes it for one name or a bad URL. */
function hostOf({ url, env }: DatabaseAddress, parameters: URLSearchParams): string {
  const base = url.replace(/\?.*/s, '');
  const isList = /^\w+:\/\/(?:[^/]*@)?[^/@]*,[^/@]*(?:\/|$)/.test(base);
  const host = isList ? ',' : parameters.get('host') || parse(base).host || env.PGHOST || 'localhost';
  if (host.includes(',')) throw new Error('only one host can be named; use a name that follows the primary');
  return host;
}

function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

function modeFor(host: string, asked: string, root: string | null): string {
  if (asked === 'disable' || host.startsWith('/')) return 'disable';
  // Public authorities vouch for a name, and so are of use only when the name is checked.
  if (root === 'system' || (!root && asked === 'verify-ca')) return 'verify-full';
  if (OPEN_MODES.includes(asked)) return isLoopback(host) ? 'disable' : 'verify-full';
  return asked;
}

/** Throws, in one line, for an address that asks for what cannot be honoured. */
export function planConnection(address: DatabaseAddress): ConnectionPlan {
  const parameters = parametersOf(address);
  refuseUnsupported(parameters);
  const host = hostOf(address, parameters);
  const asked = parameters.get('sslmode') ?? 'prefer';
  const root = parameters.get('sslrootcert');
  const sslmode = modeFor(host, asked, root);
  const isUnverified = sslmode === 'require' && !root;

  parameters.set('sslmode', sslmode);
  if (root === 'system') parameters.delete('sslrootcert');
  const url = `${address.url.replace(/\?.*/s, '')}?${parameters.toString()}`;
  const { ssl, ...parsed } = toClientConfig(parse(url, { useLibpqCompat: true }));
  const config: pg.ClientConfig = {
    application_name: 'olesa-webhooks',
    ...parsed,
    host,
    // Stated outright, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn the check off.
    ssl: typeof ssl === 'object' && { ...ssl, rejectUnauthorized: !isUnverified },
    connectionTimeoutMillis: DB_CONNECT_TIMEOUT_MS,
    keepAlive: true,
  };
  return { config, isUnverified, isByHost: OPEN_MODES.includes(asked) };
}
