/** Accounts whose hosts are loopback listeners, for an `Egress` that makes test connections. */
import type { EgressOptions } from '../../src/egress/egress.js';
import { attempt, configure, dns, egress, listen } from './egress.js';

export type Host = Awaited<ReturnType<typeof startHost>>;

/** A host of `account` at 127.0.0.`octet`, with a name of its own. It can come back on the same port. */
export async function startHost(account: string, octet: number) {
  const address = `127.0.0.${octet}`;
  const server = await listen({ host: address });
  const name = `host-${octet}-${server.port}.example.test`;
  dns.set(name, [address]);
  const host = {
    account,
    name,
    address,
    server,
    url: `https://${name}:${server.port}/hook`,
    send: () => attempt(host.url, account),
    stop: () => host.server.close(),
    start: async () => void (host.server = await listen({ host: address, port: server.port })),
  };
  return host;
}

export const stopAll = (...hosts: Host[]) => Promise.all(hosts.map((host) => host.stop()));

/** Makes `egress` know `hosts` as recently working, and records each round of test connections and each change of its fault. */
export function knowHosts(hosts: Host[], options: Partial<EgressOptions> = {}) {
  const seen = { rounds: 0, faults: [] as string[] };
  configure({
    listWorkingHosts: () => {
      seen.rounds++;
      return Promise.resolve(hosts.map(({ url, account }) => ({ url, accountId: account })));
    },
    onFaultChange: () => void seen.faults.push(egress.fault ?? 'none'),
    ...options,
  });
  return seen;
}
