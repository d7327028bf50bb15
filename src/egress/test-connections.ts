import { type FailedHost, type OtherHosts, shareAddress } from '../scheduling/blame.js';
import type { Target } from './connection-pool.js';

const HOSTS_PER_ACCOUNT = 3;
/** During an outage a round also tries hosts that have not failed yet, up to this many in all. */
const HOSTS_PER_RECHECK = 10;
/** Once a round has made this many connections, further accounts wait for the next. */
const MAX_PER_ROUND = 20;
const REMEMBER_MS = 600_000;

/** Test connections go through the same guard and the same proxy as sends. */
export interface HostAccess {
  /** URLs of other accounts' receivers that took a delivery lately, the most recent first. */
  list(exceptAccountId: string): Promise<string[]>;
  /** The addresses that the guard permits, if any. Undefined when DNS gives no answer. */
  resolve(url: string): Promise<string[] | undefined>;
  /** Whether the host accepts a connection, on which nothing is sent. */
  connects(target: Target): Promise<boolean>;
}

export interface HostList extends Omit<OtherHosts, 'failed'> {
  urls: string[];
  /** There were too few hosts to test, and our own resolver may be the reason. */
  suspectsResolver?: boolean;
}

/** Tries other accounts' hosts, and remembers which hosts could not be reached. */
export class TestConnections {
  private readonly failures = new Map<string, FailedHost>();
  /** The host that ended the last outage. Trying it again keeps a wrong guess from being repeated. */
  private lastResort?: { url: string; at: number };

  constructor(
    private readonly access: HostAccess,
    private readonly onConnection: () => void,
  ) {}

  noteFailure({ url, addresses }: Target): void {
    this.failures.set(url.origin, { addresses, failedAt: performance.now() });
  }

  failedAmong(urls: string[]): FailedHost[] {
    return urls.flatMap((url) => this.failures.get(new URL(url).origin) ?? []);
  }

  forgetOld(): void {
    const oldest = performance.now() - REMEMBER_MS;
    for (const [origin, { failedAt }] of this.failures) if (failedAt < oldest) this.failures.delete(origin);
    if (this.lastResort && this.lastResort.at < oldest) this.lastResort = undefined;
  }

  /** One round, in which no host is looked up or tried twice. It stops early once `hasConnected`. */
  async run(
    accountIds: string[],
    isRecheck: boolean,
    hasConnected: () => boolean,
  ): Promise<Map<string, HostList>> {
    const testedAt = performance.now();
    const lists = new Map<string, HostList>();
    const lookUps = new Map<string, Promise<string[] | undefined>>();
    const tests = new Map<string, Promise<void>>();
    const resolve = async (url: string): Promise<{ url: URL; addresses?: string[] }> => ({
      url: new URL(url),
      addresses: await once(lookUps, url, () => this.access.resolve(url)),
    });
    const test = (target: Target): Promise<void> =>
      once(tests, target.url.origin, () => this.test(target, isRecheck));

    // The first account looks for a host that works. The others take the newest hosts, which their lists share.
    const testFor = async (accountId: string, isFirst: boolean): Promise<void> => {
      const urls = await this.access.list(accountId);
      const extra = isFirst && this.lastResort ? [this.lastResort.url] : [];
      const [hosts, extras] = await Promise.all([
        Promise.all(urls.map(resolve)),
        Promise.all(extra.map(resolve)),
      ]);
      if (tests.size >= MAX_PER_ROUND) return;
      if (isFirst) hosts.sort((one, other) => this.failedAt(one) - this.failedAt(other));
      const targets = distinct(hosts).filter(
        (host, n) =>
          n < (isFirst && isRecheck && !this.failedAt(host) ? HOSTS_PER_RECHECK : HOSTS_PER_ACCOUNT),
      );
      await Promise.all([...targets, ...distinct(extras)].map(test));
      const suspectsResolver = targets.length < 2 && hosts.some(({ addresses }) => !addresses);
      lists.set(accountId, {
        urls,
        testedAt,
        areTooFew: targets.length < 2 && !suspectsResolver,
        suspectsResolver,
      });
    };
    const [first, ...others] = accountIds;
    if (first !== undefined) await testFor(first, true);
    if (!hasConnected()) await Promise.all(others.map((accountId) => testFor(accountId, false)));
    return lists;
  }

  private async test(target: Target, isRecheck: boolean): Promise<void> {
    if (!(await this.access.connects(target))) {
      this.noteFailure(target);
      return;
    }
    if (isRecheck) this.lastResort = { url: target.url.href, at: performance.now() };
    this.onConnection();
  }

  /** Zero for a host that has not failed. */
  private failedAt({ url }: { url: URL }): number {
    return this.failures.get(url.origin)?.failedAt ?? 0;
  }
}

/** The hosts that resolved, no two of them at one address. */
function distinct(hosts: { url: URL; addresses?: string[] }[]): Target[] {
  const targets: Target[] = [];
  for (const { url, addresses = [] } of hosts) {
    const isNew = addresses.length > 0 && !targets.some((other) => shareAddress(other, { addresses }));
    if (isNew) targets.push({ url, addresses });
  }
  return targets;
}

function once<T>(answers: Map<string, T>, key: string, ask: () => T): T {
  if (!answers.has(key)) answers.set(key, ask());
  return answers.get(key) as T;
}
