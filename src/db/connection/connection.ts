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

/** A way to connect that is known to work. */
export interface Connection {
  config: pg.ClientConfig;
  /** Behind a pooler nothing may rest on a session: no setting, prepared statement, lock or `LISTEN`. */
  isPooled: boolean;
  /** Whether TLS was demanded of a server whose certificate nobody checks. */
  isUnverified: boolean;
}

/** What to set, when a failure comes of how TLS is set. An outage gets no advice to weaken anything. */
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

/** Connects once, in the one way that the address allows, and learns whether a pooler answers. */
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
    // A pooler greets its client with a process id of its own making. So do some proxies, for which its ways do no harm.
    return { config, isUnverified, isPooled: pid !== (client as { processID?: number }).processID };
  } catch (error) {
    const advice = adviceOn(error as Error, client, plan);
    throw advice ? new Error(`${(error as Error).message}. ${advice}.`, { cause: error }) : error;
  } finally {
    await client.end();
  }
}
