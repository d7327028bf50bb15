import { randomBytes } from 'node:crypto';
import { NODATA, NOTFOUND, Resolver } from 'node:dns/promises';
import { closeSync, openSync } from 'node:fs';
import { isIPv4 } from 'node:net';
import { devNull } from 'node:os';
import { setDeadline } from './freezes.js';

/**
 * How long to wait for the second address family after the first has answered. Some name servers ignore AAAA queries.
 * An A answer gets a longer wait, because a server often has an AAAA record but does not listen there.
 */
const GRACE_MS = { afterA: 500, afterAaaa: 3_000 };

export type DnsAnswer = { addresses: string[] } | { hint: 'name_not_found' | 'dns_unavailable' };

export interface DnsOptions {
  /** An empty list means the system's servers. */
  servers: string[];
  timeoutMs: number;
  /** Aborting it makes the look-up throw. */
  signal: AbortSignal;
}

/** Asks for A and AAAA records at once, and lists IPv4 first. */
export async function resolveName(name: string, options: DnsOptions): Promise<DnsAnswer> {
  const families = await ask(options, (resolver) => [resolver.resolve4(name), resolver.resolve6(name)]);
  const addresses = families.flatMap((family) => family ?? []);
  if (addresses.length > 0) return { addresses };
  return { hint: families.includes(undefined) ? 'dns_unavailable' : 'name_not_found' };
}

/**
 * Checks our resolver by asking for a made-up name, which it should report as nonexistent. No customer can own the name
 * and no cache can hold it, so the check also fails if the resolver cannot reach the internet. The name is under `com`,
 * because a validating resolver can deny a made-up top-level name from its cache (RFC 8198).
 */
export async function answersControlQuestion(options: DnsOptions): Promise<boolean> {
  const name = `olesa-control-${randomBytes(16).toString('hex')}.com`;
  const [answer] = await ask(options, (resolver) => [resolver.resolve4(name)]);
  return answer !== undefined;
}

/**
 * Returns each query's addresses, or undefined for a query with no answer. Each call has its own resolver, so nothing
 * is cached, the call can be cancelled alone, and a dead name blocks no shared thread.
 */
async function ask(
  { servers, timeoutMs, signal }: DnsOptions,
  queries: (resolver: Resolver) => Promise<string[]>[],
): Promise<(string[] | undefined)[]> {
  signal.throwIfAborted();
  // The waits double from try to try, so a lost packet is sent again well inside the deadline.
  const resolver = new Resolver({ timeout: Math.ceil(timeoutMs / 5), tries: 4 });
  if (servers.length > 0) resolver.setServers(servers);

  const cancel = (): void => resolver.cancel();
  const deadlines = [setDeadline(cancel, timeoutMs)];
  signal.addEventListener('abort', cancel);

  const answers = await Promise.all(
    queries(resolver).map(async (query) => {
      const addresses = await query.catch(noneIfAbsent);
      if (addresses?.length)
        deadlines.push(setDeadline(cancel, addresses.some(isIPv4) ? GRACE_MS.afterA : GRACE_MS.afterAaaa));
      return addresses;
    }),
  ).finally(() => {
    for (const cancelDeadline of deadlines) cancelDeadline();
    signal.removeEventListener('abort', cancel);
  });
  signal.throwIfAborted();
  return answers;
}

/** An empty list when DNS says that there are no such records, and undefined when it gives no answer. */
function noneIfAbsent(error: unknown): string[] | undefined {
  const { code } = error as NodeJS.ErrnoException;
  if (code === NOTFOUND || code === NODATA) return [];
  // With no free file descriptors, the resolver reports that the server refused. Opening a file throws the real error.
  closeSync(openSync(devNull, 'r'));
  return undefined;
}
