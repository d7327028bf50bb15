import { BlockList, isIPv6 } from 'node:net';
import type { SecureVersion } from 'node:tls';
import type pg from 'pg';
import { parse, toClientConfig } from 'pg-connection-string';
import { DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { type DatabaseAddress, parametersOf, percentDecoded, refuseUnsupported } from './parameters.js';

/** In these modes libpq falls back to plain text, so an attacker could turn TLS off by dropping one connection. */
const OPEN_MODES = ['allow', 'prefer'];

/** The parameters that the driver's parser reads as libpq does. */
const FOR_PARSER = ['port', 'user', 'password', 'options', 'sslcert', 'sslkey', 'sslnegotiation'];

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** How to connect. The plan depends only on the address, never on what a server says. */
export interface ConnectionPlan {
  config: pg.ClientConfig;
  /** Whether TLS is required but the server's certificate is not checked. */
  isUnverified: boolean;
  /** Whether the host decided between TLS and plain text, because `sslmode` did not. */
  isByHost: boolean;
}

/**
 * The host that the driver would pick. A list of hosts is refused here, because the driver reads it as one name or a
 * bad URL.
 */
function hostOf(base: string, parameters: Map<string, string>, env: DatabaseAddress['env']): string {
  const isList = /^\w+:\/\/(?:[^/]*@)?[^/@]*,[^/@]*(?:\/|$)/.test(base);
  const host = isList ? ',' : parameters.get('host') || parse(base).host || env.PGHOST || 'localhost';
  if (host.includes(',')) throw new Error('only one host can be named; use a name that follows the primary');
  return host;
}

/** The driver's parser would leave such characters as `%40` encoded. */
function databaseIn(base: string): string | undefined {
  const path = /^\w+:\/\/[^/]*\/(.+)/s.exec(base)?.[1];
  return path && percentDecoded(path, "the database's name");
}

function isLoopback(host: string): boolean {
  return host.toLowerCase() === 'localhost' || LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

function modeFor(host: string, asked: string, root: string | undefined): string {
  if (asked === 'disable' || host.startsWith('/')) return 'disable';
  // A public authority signs certificates for anyone, so trusting it is useful only if the host name is checked too.
  if (root === 'system' || (!root && asked === 'verify-ca')) return 'verify-full';
  if (OPEN_MODES.includes(asked)) return isLoopback(host) ? 'disable' : 'verify-full';
  return asked;
}

/** Throws a one-line error if the address asks for something unsupported. */
export function planConnection(address: DatabaseAddress): ConnectionPlan {
  const base = address.url.replace(/\?.*/s, '');
  const parameters = parametersOf(address);
  const host = hostOf(base, parameters, address.env);
  refuseUnsupported(parameters);
  const asked = parameters.get('sslmode') ?? 'prefer';
  const root = parameters.get('sslrootcert');
  const sslmode = modeFor(host, asked, root);
  const isUnverified = sslmode === 'require' && !root;

  const query = new URLSearchParams([...parameters].filter(([name]) => FOR_PARSER.includes(name)));
  query.set('sslmode', sslmode);
  if (root && root !== 'system') query.set('sslrootcert', root);
  const { ssl, ...parsed } = toClientConfig(parse(`${base}?${query.toString()}`, { useLibpqCompat: true }));
  const msOf = (name: string): number | undefined =>
    parameters.has(name) ? Number(parameters.get(name)) * 1000 : undefined;
  const config: pg.ClientConfig = {
    ...parsed,
    host,
    database: parameters.get('dbname') ?? databaseIn(base),
    application_name:
      parameters.get('application_name') || parameters.get('fallback_application_name') || 'olesa-webhooks',
    ssl: typeof ssl === 'object' && {
      ...ssl,
      // Set explicitly, so that NODE_TLS_REJECT_UNAUTHORIZED cannot turn the check off.
      rejectUnauthorized: !isUnverified,
      passphrase: parameters.get('sslpassword'),
      ...(parameters.has('ssl_min_protocol_version') && {
        minVersion: parameters.get('ssl_min_protocol_version') as SecureVersion,
      }),
    },
    enableChannelBinding: parameters.get('channel_binding') === 'prefer',
    connectionTimeoutMillis: msOf('connect_timeout') ?? DB_CONNECT_TIMEOUT_MS,
    keepAlive: parameters.get('keepalives') !== '0',
    keepAliveInitialDelayMillis: msOf('keepalives_idle'),
  };
  return { config, isUnverified, isByHost: OPEN_MODES.includes(asked) };
}
