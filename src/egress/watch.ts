import { EventEmitter, once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { blame, CHECK_EVERY_MS, showOutage, wasFrozen } from '../scheduling/blame.js';
import type { Dependency, Evidence, Failure, Period } from '../scheduling/blame.js';
import type { Target } from './connection-pool.js';
import { recordFreezes, setDeadline } from './freezes.js';
import { WayOutError } from './own-faults.js';
import { type HostAccess, type HostList, TestConnections } from './test-connections.js';

/** A failure waits less than 8 s for its verdict. */
const VERDICT_MS = 7_800;
/** The least time from the start of one check to the start of the next. */
const SPACING_MS = { resolver: CHECK_EVERY_MS, network: CHECK_EVERY_MS, proxy: 100 };
const NO_HOSTS: HostList = { urls: [], testedAt: Infinity, areTooFew: true };

export interface WatchOptions {
  /** Each asks a control question, and says whether it was answered. */
  answers: Record<'resolver' | 'proxy', () => Promise<boolean>>;
  hosts: HostAccess;
  onChange: () => void;
  signal: AbortSignal;
}

/** Gathers the evidence that `blame` asks for. It checks nothing until something fails, and rechecks what is down. */
export class Watch {
  private readonly outages: Evidence['outages'] = {};
  private readonly workedAt = { resolver: -Infinity, proxy: -Infinity, network: -Infinity };
  private readonly checkedAt = { ...this.workedAt };
  private readonly nextChecks: Partial<Record<Dependency, Promise<void>>> = {};
  private readonly events = new EventEmitter().setMaxListeners(0);
  private readonly freezes: () => Period[];
  private readonly tests: TestConnections;
  /** By account. */
  private readonly hostLists = new Map<string, HostList>();
  /** The accounts that wait for the next round of test connections. */
  private readonly waiting = new Set<string>();
  /** The account for which a network outage is rechecked. */
  private outageAccountId?: string;

  constructor(private readonly options: WatchOptions) {
    this.freezes = recordFreezes(options.signal);
    this.tests = new TestConnections(options.hosts, () => this.noteConnection());
    const timer = setInterval(() => {
      // A check that throws has shown nothing to work, so the outage stands.
      for (const dependency of Object.keys(this.outages) as Dependency[])
        if (this.isDown(dependency)) this.check(dependency).catch(() => undefined);
    }, CHECK_EVERY_MS).unref();
    options.signal.addEventListener('abort', () => clearInterval(timer));
  }

  isDown(dependency: Dependency): boolean {
    return this.outages[dependency]?.to === Infinity;
  }

  setDown(dependency: Dependency, isDown: boolean): void {
    if (isDown === this.isDown(dependency) || this.options.signal.aborted) return;
    const { from = 0 } = this.outages[dependency] ?? {};
    this.outages[dependency] = isDown
      ? { from: this.workedAt[dependency], to: Infinity }
      : { from, to: performance.now() };
    this.options.onChange();
  }

  /** A new connection to any host shows that the proxy and the network work. One that was kept alive does not. */
  noteConnection(): void {
    this.workedAt.network = this.workedAt.proxy = performance.now();
    this.setDown('network', false);
    this.setDown('proxy', false);
    this.waiting.clear();
    this.events.emit('connection');
  }

  noteUnreachable(target: Target): void {
    this.tests.noteFailure(target);
  }

  /** What of ours caused the failure, if anything. Throws if that cannot be told in time, so no receiver is blamed. */
  async ownCauseOf(failure: Failure, accountId?: string): Promise<Dependency | 'freeze' | undefined> {
    const done = new AbortController();
    let cancel = (): void => undefined;
    const late = new Promise<never>((_, reject) => {
      cancel = setDeadline(
        () => reject(new WayOutError('Our own network could not be checked in time')),
        VERDICT_MS,
      );
    });
    try {
      for (;;) {
        const verdict = blame(failure, this.evidenceFor(accountId));
        if (verdict.is === 'not_ours') return undefined;
        if (verdict.is === 'ours') {
          // A wrong password is an outage even when there are no hosts to test.
          if (verdict.cause === 'network' && failure.wantsPassword && this.workedAt.network < failure.from) {
            this.outageAccountId = accountId;
            this.setDown('network', true);
          }
          return verdict.cause;
        }
        await Promise.race([this.gather(verdict.needs, accountId ?? '', done.signal), late]);
      }
    } finally {
      cancel();
      done.abort();
    }
  }

  private evidenceFor(accountId?: string): Evidence {
    const list = accountId === undefined ? NO_HOSTS : this.hostLists.get(accountId);
    const otherHosts = list && { ...list, failed: this.tests.failedAmong(list.urls) };
    return { freezes: this.freezes(), outages: this.outages, workedAt: this.workedAt, otherHosts };
  }

  private async gather(
    need: Dependency | 'other_hosts',
    accountId: string,
    signal: AbortSignal,
  ): Promise<void> {
    if (need === 'other_hosts') {
      const urls = await this.options.hosts.list(accountId);
      if (!this.hostLists.has(accountId))
        this.hostLists.set(accountId, { urls, testedAt: -Infinity, areTooFew: false });
    } else if (need === 'network') {
      this.waiting.add(accountId);
      await Promise.race([this.check(need), once(this.events, 'connection', { signal })]);
    } else {
      await this.check(need);
    }
  }

  /** A check that begins after this call. All who ask before it begins share it. */
  private check(dependency: Dependency): Promise<void> {
    const run = async (): Promise<void> => {
      const waitMs = Math.max(0, this.checkedAt[dependency] + SPACING_MS[dependency] - performance.now());
      await setTimeout(waitMs, undefined, { signal: this.options.signal });
      this.nextChecks[dependency] = undefined;
      const from = (this.checkedAt[dependency] = performance.now());
      if (dependency === 'network') return this.checkNetwork(from);

      const isAnswered = await this.options.answers[dependency]();
      if (isAnswered) this.workedAt[dependency] = Math.max(from, this.workedAt[dependency]);
      if (isAnswered || !this.wasFrozenSince(from)) this.setDown(dependency, !isAnswered);
    };
    return (this.nextChecks[dependency] ??= run());
  }

  private async checkNetwork(from: number): Promise<void> {
    const isRecheck = this.isDown('network');
    const rechecked = isRecheck && this.outageAccountId !== undefined ? [this.outageAccountId] : [];
    const accountIds = [...new Set([...rechecked, ...this.waiting])];
    this.waiting.clear();
    if (!isRecheck) {
      this.hostLists.clear();
      this.tests.forgetOld();
    }
    const hasConnected = (): boolean => this.workedAt.network >= from;
    const lists = [...(await this.tests.run(accountIds, isRecheck, hasConnected))];
    const [accountId] = lists.find(([, { urls }]) => showOutage(this.tests.failedAmong(urls), from)) ?? [];
    if (!hasConnected() && lists.some(([, list]) => list.suspectsResolver)) await this.check('resolver');
    this.options.signal.throwIfAborted();
    if (this.wasFrozenSince(from)) return;

    for (const [id, list] of lists) this.hostLists.set(id, list);
    if (hasConnected()) return;
    this.outageAccountId = accountId ?? this.outageAccountId;
    if (accountId !== undefined) this.setDown('network', true);
    // With too few hosts left to test, nothing would ever end the outage.
    else if (isRecheck && !this.isDown('resolver')) this.setDown('network', false);
  }

  /** A check that we slept through shows nothing. */
  private wasFrozenSince(from: number): boolean {
    return wasFrozen({ from, to: performance.now() }, this.freezes());
  }
}
