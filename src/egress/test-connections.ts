import type { Host } from '../scheduling/blame.js';
import type { Target } from './connection-pool.js';

/** A round tries this many hosts, and the rest of the list only if none of them connects. */
const FIRST_TRIES = 3;

export type ListHosts = () => Promise<{ url: string; accountId: string }[]>;

/** Test connections go through the same guard and the same proxy as sends. */
export interface HostAccess {
  list: ListHosts;
  /** The addresses that the guard permits, if any. Undefined when DNS gives no answer. */
  resolve(url: string): Promise<string[] | undefined>;
  /** Opens a connection, and closes it without sending anything. */
  connect(target: Target): Promise<void>;
}

/** Tries recently working hosts until `hasConnected`. Returns the hosts that can be tried, and whether DNS failed. */
export async function testHosts(
  access: HostAccess,
  hasConnected: () => boolean,
): Promise<{ hosts: Host[]; suspectsResolver: boolean }> {
  const listed = await access.list();
  const answers = await Promise.all(listed.map(({ url }) => access.resolve(url)));
  const hosts = listed
    .map(({ url, accountId }, n) => ({ url: new URL(url), accountId, addresses: answers[n] ?? [] }))
    .filter(({ addresses }) => addresses.length > 0);

  // Accounts and names that share a server share one test connection.
  const servers = [
    ...new Map(hosts.map((host) => [`${host.url.port} ${host.addresses.join()}`, host])).values(),
  ];
  for (const batch of [servers.slice(0, FIRST_TRIES), servers.slice(FIRST_TRIES)])
    if (!hasConnected()) await Promise.all(batch.map((server) => access.connect(server)));
  return { hosts, suspectsResolver: answers.includes(undefined) };
}
