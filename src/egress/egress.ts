import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import { failure, type Outcome } from '../domain/outcome.js';
import type { UrlProblem } from '../domain/url-problems.js';
import { createClassifier, type Classifier } from './address-classifier.js';
import { ConnectionPool } from './connection-pool.js';
import { connectDirectly } from './dial.js';
import { pinnedPost, type Sent } from './pinned-post.js';
import { EgressProxy, ProxyError } from './proxy.js';
import { ResolverWatch } from './resolver-watch.js';
import { resolveName, type DnsAnswer } from './resolver.js';
import { checkUrl, fixedAddresses, hostOf, permittedAddresses, problemUnlessLoopback } from './url-policy.js';
import { WayOutError, WayOutWatch } from './way-out-watch.js';
import type { Witnesses } from './witness-check.js';

const MAX_ADDRESSES = 16;
const SECOND_LOOK_MS = 1_000;
const WITNESS_DNS_MS = 1_000;
/** A post waits less than 8 s to learn whose fault its failure was. */
const VERDICT_MS = 7_800;

export type EgressFault = 'resolver' | 'way_out';

type Resolved = { addresses: string[] } | { failure: Outcome };

export interface EgressOptions {
  /** Also allows loopback hosts, on any port and over `http`. Unsafe in production. */
  allowLoopback: boolean;
  blockedCidrs: string[];
  /** `ip` or `ip:port`. Empty for the system's. */
  dnsServers: string[];
  proxy?: URL;
  /** What receivers see requests come from, as the operator says. */
  sourceIps?: string[];
  sendTimeoutMs: number;
  dnsTimeoutMs: number;
  /** Replaces the trusted roots. Only for in-process tests, which cannot set `NODE_EXTRA_CA_CERTS`. */
  ca?: string;
  /**
   * URLs of other accounts' receivers that took a delivery in the last day and are active, unpaused and unheld: up to
   * about 20, the most recent first. If it rejects, so do the posts that wait for it.
   */
  findWitnesses?: (exceptAccountId: string) => Promise<string[]>;
  /** Called whenever `fault` changes. It must not throw. */
  onFaultChange?: () => void;
}

/** The one way out to receivers: it decides where a request may go, and connects nowhere else. */
export class Egress {
  private readonly classify: Classifier;
  private readonly pool: ConnectionPool;
  private readonly proxy?: EgressProxy;
  private readonly resolver: ResolverWatch;
  private readonly wayOut: WayOutWatch;
  private readonly looks = new Map<string, Promise<Resolved>>();
  private readonly closing = new AbortController();
  private announcedFault?: EgressFault;

  constructor(private readonly options: EgressOptions) {
    this.classify = createClassifier(options);
    this.proxy = options.proxy && new EgressProxy(options.proxy);
    this.pool = new ConnectionPool(this.proxy?.connect ?? connectDirectly, this.closing.signal, options.ca);
    const announce = (): void => this.announceFault();
    this.resolver = new ResolverWatch(options.dnsServers, this.closing.signal, announce);
    this.wayOut = new WayOutWatch(this.witnesses(), this.proxy, this.closing.signal, announce);
    // Every look-up and dial under way listens to it.
    setMaxListeners(0, this.closing.signal);
  }

  get sourceIps(): string[] {
    return this.options.sourceIps ?? [];
  }

  /** The last known state of our own resolver. Reading it asks nothing. */
  get resolverState(): 'up' | 'down' {
    return this.resolver.state;
  }

  /** Our own fault, as last known. Reading it asks nothing, and posts are tried whatever it says. */
  get fault(): EgressFault | undefined {
    if (this.resolver.state === 'down') return 'resolver';
    return this.wayOut.isDown ? 'way_out' : undefined;
  }

  /**
   * For connecting a receiver: the URL to store, or why it is refused.
   * A name that does not resolve yet is accepted, whoever is at fault, unless the URL is one that only a loopback
   * host may have.
   */
  async vetUrl(input: string): Promise<{ url: string } | { problem: UrlProblem }> {
    const checked = checkUrl(input, this.classify);
    if ('problem' in checked) return checked;

    const url = checked.url.href;
    const resolved = await this.addressesOf(url, this.options.dnsTimeoutMs);
    if ('addresses' in resolved) return { url };

    const problem = problemUnlessLoopback(checked.url);
    if (problem) return { problem };
    return resolved.failure.error === 'address_blocked' ? { problem: 'forbidden_name' } : { url };
  }

  /**
   * Resolves the URL's host afresh, drops forbidden addresses, and keeps at most 16. Getting no answer is the
   * receiver's failure only while our resolver works, and otherwise throws `ResolverDownError`. Telling the two
   * apart takes up to five seconds beyond the DNS timeout.
   */
  async resolve(url: string): Promise<Resolved> {
    const { dnsTimeoutMs } = this.options;
    const resolved = await this.firstLook(url);
    if ('addresses' in resolved || resolved.failure.hint !== 'dns_unavailable') return resolved;

    await this.resolver.assertUp();
    // The resolver may have come back only just now, so the name has to fail on both sides of its answer.
    return this.addressesOf(url, Math.min(dnsTimeoutMs, SECOND_LOOK_MS));
  }

  /**
   * One POST, connected only to one of `addresses`, which are checked again here. A receiver's failure is a
   * value. Only our own faults, such as a dead way out or a want of file descriptors, are thrown. Telling the two
   * apart takes up to eight seconds beyond the timeout.
   */
  async post(request: {
    url: string;
    addresses: string[];
    headers: Record<string, string>;
    body: Buffer;
    /** In place of the service's own. */
    timeoutMs?: number;
    /** Whose receiver this is. Without it no witnesses are asked. */
    accountId?: string;
  }): Promise<Outcome> {
    const url = new URL(request.url);
    const host = hostOf(url);
    // Node dials an IP literal without a look-up, so the literal itself has to be among the addresses.
    const offered = isIP(host) ? request.addresses.filter((address) => address === host) : request.addresses;
    const addresses = permittedAddresses(url, offered, this.classify);
    if (addresses.length === 0) return failure('address_not_public');

    const startedAt = performance.now();
    try {
      const sent = await pinnedPost(this.pool, {
        target: { url, addresses },
        headers: request.headers,
        body: request.body,
        timeoutMs: request.timeoutMs ?? this.options.sendTimeoutMs,
        signal: this.closing.signal,
        onConnection: () => this.wayOut.noteConnection(),
      });
      if (sent.outcome.httpStatus === null)
        await inTime(this.assertReceiversFault(sent, startedAt, request.accountId));
      return sent.outcome;
    } catch (error) {
      if (error instanceof ProxyError) this.wayOut.noteProxyDown();
      throw error;
    }
  }

  /** Closes every connection. Look-ups and POSTs that this cuts short throw: no receiver is to blame. */
  close(): void {
    this.closing.abort(new Error('Egress is closed.'));
    this.pool.close();
  }

  private async assertReceiversFault(
    { outcome, phase, refusal }: Sent,
    startedAt: number,
    accountId?: string,
  ): Promise<void> {
    const hasProxyAnswered = refusal !== undefined || outcome.hint === 'connection_refused';
    if (!hasProxyAnswered) await this.proxy?.assertUp();
    if (phase === 'connect') await this.wayOut.assertUp({ accountId, startedAt, refusal });
  }

  /** Witnesses are reached as receivers are: through the same guard and the same proxy. */
  private witnesses(): Witnesses {
    return {
      find: async (exceptAccountId) => (await this.options.findWitnesses?.(exceptAccountId)) ?? [],
      resolve: async (url) => {
        const resolved = await this.addressesOf(url, Math.min(this.options.dnsTimeoutMs, WITNESS_DNS_MS));
        if ('addresses' in resolved) return resolved.addresses;
        return resolved.failure.hint === 'dns_unavailable' ? undefined : [];
      },
      assertResolverUp: () => this.resolver.assertUp(),
      knock: (target) => this.pool.knock(target),
    };
  }

  private announceFault(): void {
    if (this.fault === this.announcedFault) return;
    this.announcedFault = this.fault;
    this.options.onFaultChange?.();
  }

  /** Those who ask while a look-up of the same origin is under way share its answer. None is kept. */
  private firstLook(url: string): Promise<Resolved> {
    const { origin } = new URL(url);
    const look =
      this.looks.get(origin) ??
      this.addressesOf(url, this.options.dnsTimeoutMs).finally(() => this.looks.delete(origin));
    this.looks.set(origin, look);
    return look;
  }

  private async addressesOf(url: string, timeoutMs: number): Promise<Resolved> {
    const parsed = new URL(url);
    if (!this.options.allowLoopback && problemUnlessLoopback(parsed)) {
      return { failure: failure('address_not_public') };
    }
    const answer = await this.lookUp(hostOf(parsed), timeoutMs);
    if ('hint' in answer) return { failure: failure(answer.hint) };

    const addresses = permittedAddresses(parsed, answer.addresses, this.classify).slice(0, MAX_ADDRESSES);
    return addresses.length > 0 ? { addresses } : { failure: failure('address_not_public') };
  }

  private async lookUp(host: string, timeoutMs: number): Promise<DnsAnswer> {
    const addresses = fixedAddresses(host);
    if (addresses) return { addresses };
    return resolveName(host, { servers: this.options.dnsServers, timeoutMs, signal: this.closing.signal });
  }
}

/** A verdict is late only if something of ours is slow, such as the database, so no receiver is blamed. */
function inTime(verdict: Promise<void>): Promise<void> {
  return new Promise((resolve, reject) => {
    const late = (): void => reject(new WayOutError('Our own way out could not be checked in time'));
    const timer = setTimeout(late, VERDICT_MS);
    void verdict.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
