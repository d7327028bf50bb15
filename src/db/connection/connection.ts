import type { TLSSocket } from 'node:tls';
import pg from 'pg';
import { DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { type ConnectionPlan, planConnection } from './connection-plan.js';
import type { DatabaseAddress } from './parameters.js';

export type { DatabaseAddress };

/** The driver gives this failure no code. */
const NO_TLS = 'The server does not support SSL connections';
/** What `pg_hba.conf` answers when none of its lines admits a connection. */
const NOT_ADMITTED = '28000';

const ASK_SERVER = `SELECT pg_backend_pid() AS pid, current_setting('server_encoding') AS encoding`;

/** Connection settings that are known to work. */
export interface Connection {
  config: pg.ClientConfig;
  /** Behind a pooler, nothing may depend on the session: no setting, prepared statement, session lock or `LISTEN`. */
  isPooled: boolean;
  /** Whether TLS is required but the server's certificate is not checked. */
  isUnverified: boolean;
}

/** Advice for a failure that the TLS settings caused. An outage gets none, so that nobody weakens TLS because of it. */
function adviceOn(
  failure: Error,
  client: pg.Client,
  { config, isByHost }: ConnectionPlan,
): string | undefined {
  if (!config.ssl) {
    const isNotAdmitted = failure instanceof pg.DatabaseError && failure.code === NOT_ADMITTED;
    return isByHost && isNotAdmitted ? 'If this server takes only TLS, set sslmode=verify-full' : undefined;
  }
  const isUntrusted = Boolean((client.connection.stream as Partial<TLSSocket>).authorizationError);
  if (!isUntrusted && failure.message !== NO_TLS) return undefined;
  const trust =
    "use the host name in the server's certificate, and set sslrootcert if its authority is private";
  if (isByHost) {
    return `Another host is reached only by verified TLS: ${trust}; or set sslmode=disable on a trusted network`;
  }
  return isUntrusted ? `To verify it, ${trust}` : undefined;
}

/** Connects once to check the settings, and to learn whether a pooler is in front of the server. */
export async function findConnection(address: DatabaseAddress): Promise<Connection> {
  const plan = planConnection(address);
  const { config, isUnverified } = plan;
  const client = new pg.Client({ ...config, query_timeout: DB_CONNECT_TIMEOUT_MS });
  client.on('error', () => undefined);
  try {
    await client.connect();
    const [{ pid, encoding }] = (await client.query(ASK_SERVER)).rows as [{ pid: number; encoding: string }];
    if (encoding !== 'UTF8')
      throw new Error(`its encoding is ${encoding}; use one that is created with ENCODING 'UTF8'`);
    // A pooler gives its client a made-up process id. Some proxies do too, and treating them as poolers does no harm.
    return { config, isUnverified, isPooled: pid !== (client as { processID?: number }).processID };
  } catch (error) {
    const advice = adviceOn(error as Error, client, plan);
    throw advice ? new Error(`${(error as Error).message}. ${advice}.`, { cause: error }) : error;
  } finally {
    await client.end();
  }
}
