import { setMaxListeners } from 'node:events';
import { isIP } from 'node:net';
import { failure, type Outcome } from '../domain/outcome.js';
import type { UrlProblem } from '../domain/url-problems.js';
import type { Dependency, Failure } from '../scheduling/blame.js';
import { createClassifier, type Classifier } from './address-classifier.js';
import { ConnectionPool } from './connection-pool.js';
import { connectDirectly } from './dial.js';
import { FrozenError, NetworkDownError, ResolverDownError } from './own-faults.js';
import { pinnedPost } from './pinned-post.js';
import { EgressProxy, ProxyError, type ProxyRefusal } from './proxy.js';
import { answersControlQuestion, resolveName, type DnsAnswer } from './resolver.js';
import type { ListHosts } from './test-connections.js';
import { checkUrl, fixedAddresses, hostOf, permittedAddresses, problemUnlessLoopback } from './url-policy.js';
import { Watch } from './watch.js';

const MAX_ADDRESSES = 16;
const SECOND_LOOK_MS = 1_000;
const CONTROL_QUESTION_MS = 2_000;
const TEST_DNS_MS = 1_000;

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
   * A few hosts whose receivers took a delivery lately and may still be sent to, the best to try first. It is asked
   * once for each round of test connections. If it rejects, so do the posts that wait for it.
   */
  listWorkingHosts?: ListHosts;
  /** Called whenever `fault` changes. It must not throw. */
  onFaultChange?: () => void;
}

/** All traffic to receivers passes here: it decides where a request may go, and connects nowhere else. */
export class Egress {
  private readonly classify: Classifier;
  private readonly pool: ConnectionPool;
  private readonly proxy?: EgressProxy;
  private readonly watch: Watch;
  private readonly looks = new Map<string, Promise<Resolved>>();
  private readonly closing = new AbortController();
  private announcedFault?: EgressFault;

  constructor(private readonly options: EgressOptions) {
    this.classify = createClassifier(options);
    this.proxy = options.proxy && new EgressProxy(options.proxy);
    this.pool = new ConnectionPool(this.proxy?.connect ?? connectDirectly, this.closing.signal, options.ca);
    this.watch = this.createWatch();
    // Every look-up and dial under way listens to it.
    setMaxListeners(0, this.closing.signal);
  }

  get sourceIps(): string[] {
    return this.options.sourceIps ?? [];
  }

  /** The last known state of our own resolver. Reading it asks nothing. */
  get resolverState(): 'up' | 'down' {
    return this.watch.isDown('resolver') ? 'down' : 'up';
  }

  /** Our own fault, as last known. Reading it asks nothing, and posts are tried whatever it says. */
  get fault(): EgressFault | undefined {
    if (this.watch.isDown('resolver')) return 'resolver';
    return this.watch.isDown('network') || this.watch.isDown('proxy') ? 'way_out' : undefined;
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
    const from = performance.now();
    const first = await this.firstLook(url);
    if (!isUnanswered(first)) return first;
    await this.throwIfOurs({ from, to: performance.now(), suspects: ['resolver'] });

    // The resolver may have come back only just now, so the name has to fail on both sides of its answer.
    const againFrom = performance.now();
    const second = await this.addressesOf(url, Math.min(this.options.dnsTimeoutMs, SECOND_LOOK_MS));
    if (isUnanswered(second))
      await this.throwIfOurs({ from: againFrom, to: performance.now(), suspects: [] });
    return second;
  }

  /**
   * One POST, connected only to one of `addresses`, which are checked again here. A receiver's failure is a
   * value. Only our own faults, such as a dead network, a frozen process or a want of file descriptors, are thrown. Telling the two
   * apart takes up to eight seconds beyond the timeout.
   */
  async post(request: {
    url: string;
    addresses: string[];
    headers: Record<string, string>;
    body: Buffer;
    /** In place of the service's own. */
    timeoutMs?: number;
    /** Whose receiver this is. Without it no test connections are made. */
    accountId?: string;
  }): Promise<Outcome> {
    const url = new URL(request.url);
    const host = hostOf(url);
    // Node dials an IP literal without a look-up, so the literal itself has to be among the addresses.
    const offered = isIP(host) ? request.addresses.filter((address) => address === host) : request.addresses;
    const addresses = permittedAddresses(url, offered, this.classify);
    if (addresses.length === 0) return failure('address_not_public');

    const from = performance.now();
    try {
      const { outcome, phase, refusal } = await pinnedPost(this.pool, {
        target: { url, addresses },
        headers: request.headers,
        body: request.body,
        timeoutMs: request.timeoutMs ?? this.options.sendTimeoutMs,
        signal: this.closing.signal,
        onConnection: () => this.watch.noteConnection(),
      });
      if (outcome.httpStatus !== null) return outcome;

      const suspects: Dependency[] = [];
      const hasProxyAnswered = refusal !== undefined || outcome.hint === 'connection_refused';
      if (this.proxy && !hasProxyAnswered) suspects.push('proxy');
      if (phase === 'connect') suspects.push('network');
      const { accountId } = request;
      const wantsPassword = refusal?.wantsCredentials;
      await this.throwIfOurs({ from, to: performance.now(), suspects, accountId, wantsPassword }, refusal);
      return outcome;
    } catch (error) {
      if (error instanceof ProxyError) this.watch.setDown('proxy', true);
      throw error;
    }
  }

  /** Closes every connection. Look-ups and POSTs that this cuts short throw: no receiver is to blame. */
  close(): void {
    this.closing.abort(new Error('Egress is closed.'));
    this.pool.close();
  }

  private async throwIfOurs(failed: Failure, refusal?: ProxyRefusal): Promise<void> {
    const cause = await this.watch.ownCauseOf(failed);
    if (cause === 'freeze')
      throw new FrozenError('This process was frozen or starved while it waited for a reply');
    if (cause === 'resolver') throw new ResolverDownError('Our own DNS resolver does not answer');
    if (cause === 'proxy') throw new ProxyError('The egress proxy does not answer');
    if (cause === 'network')
      throw new NetworkDownError(
        refusal?.message ?? 'Our own network is down: no other host connects either',
      );
  }

  private createWatch(): Watch {
    const { dnsServers: servers, dnsTimeoutMs, listWorkingHosts } = this.options;
    const { signal } = this.closing;
    return new Watch({
      answers: {
        resolver: () => answersControlQuestion({ servers, timeoutMs: CONTROL_QUESTION_MS, signal }),
        proxy: async () => (await this.proxy?.answersControlQuestion()) ?? true,
      },
      hosts: {
        list: async () => (await listWorkingHosts?.()) ?? [],
        resolve: async (url) => {
          const resolved = await this.addressesOf(url, Math.min(dnsTimeoutMs, TEST_DNS_MS));
          if ('addresses' in resolved) return resolved.addresses;
          return isUnanswered(resolved) ? undefined : [];
        },
        connect: async (target) => {
          if (await this.pool.connects(target)) this.watch.noteConnection();
        },
      },
      onChange: () => this.announceFault(),
      signal,
    });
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

function isUnanswered(resolved: Resolved): boolean {
  return 'failure' in resolved && resolved.failure.hint === 'dns_unavailable';
}
