import { EventEmitter, once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { blame, canExcuse, CHECK_EVERY_MS, wasFrozen } from '../scheduling/blame.js';
import type { Dependency, Evidence, Failure, Period } from '../scheduling/blame.js';
import { recordFreezes, setDeadline } from './freezes.js';
import { NetworkDownError } from './own-faults.js';
import { type HostAccess, testHosts } from './test-connections.js';

/** A failure waits less than 8 s for its verdict. */
const VERDICT_MS = 7_800;
/** The least time from the start of one check to the start of the next. */
const SPACING_MS = { resolver: CHECK_EVERY_MS, network: CHECK_EVERY_MS, proxy: 100 };

export interface WatchOptions {
  /** Each function checks one dependency, and returns whether it answered. */
  answers: Record<'resolver' | 'proxy', () => Promise<boolean>>;
  hosts: HostAccess;
  onChange: () => void;
  signal: AbortSignal;
}

/** Gathers the evidence that `blame` needs. It checks nothing until something fails, and then rechecks what is down. */
export class Watch {
  private readonly evidence: Omit<Evidence, 'freezes'> = {
    downUntil: {},
    workedAt: { resolver: -Infinity, proxy: -Infinity, network: -Infinity },
    lastRound: { from: -Infinity, hosts: [] },
    unreachable: [],
  };
  private readonly checkedAt = { ...this.evidence.workedAt };
  private readonly nextChecks: Partial<Record<Dependency, Promise<void>>> = {};
  /** Emits `network` at each new connection, which settles the failures that wait for test connections. */
  private readonly events = new EventEmitter().setMaxListeners(0);
  private readonly freezes: () => Period[];
  /** The accounts that wait for the next round of test connections. */
  private readonly waiting = new Set<string | undefined>();
  /** The account for which a network outage is rechecked. */
  private outageAccountId?: string;

  constructor(private readonly options: WatchOptions) {
    this.freezes = recordFreezes(options.signal);
    const timer = setInterval(() => {
      // A check that throws proves nothing, so the outage continues.
      for (const dependency of Object.keys(SPACING_MS) as Dependency[])
        if (this.isDown(dependency)) this.check(dependency).catch(() => undefined);
    }, CHECK_EVERY_MS).unref();
    options.signal.addEventListener('abort', () => clearInterval(timer));
  }

  isDown(dependency: Dependency): boolean {
    return this.evidence.downUntil[dependency] === Infinity;
  }

  setDown(dependency: Dependency, isDown: boolean): void {
    if (isDown === this.isDown(dependency) || this.options.signal.aborted) return;
    this.evidence.downUntil[dependency] = isDown ? Infinity : performance.now();
    this.options.onChange();
  }

  /** A new connection to any host shows that the proxy and the network work. A reused connection does not. */
  noteConnection(): void {
    this.evidence.workedAt.network = this.evidence.workedAt.proxy = performance.now();
    this.setDown('network', false);
    this.setDown('proxy', false);
    this.waiting.clear();
    this.events.emit('network');
  }

  /**
   * Which of our own faults caused the failure, if any. Throws if that is not known in time, so no receiver is blamed.
   */
  async ownCauseOf(failure: Failure): Promise<Dependency | 'freeze' | undefined> {
    const { workedAt } = this.evidence;
    const done = new AbortController();
    const cancel = setDeadline(() => done.abort(), VERDICT_MS);
    try {
      for (;;) {
        const verdict = blame(failure, { ...this.evidence, freezes: this.freezes() });
        if (verdict.is === 'not_ours') return undefined;
        if (verdict.is === 'ours') {
          // A wrong password is an outage even when there are no hosts to test.
          if (verdict.cause === 'network' && failure.wantsPassword && workedAt.network < failure.from)
            this.setNetworkDown(failure.accountId);
          return verdict.cause;
        }
        if (failure.suspects.includes('network')) this.waiting.add(failure.accountId);
        const connection = once(this.events, verdict.needs, { signal: done.signal });
        await Promise.race([this.check(verdict.needs), connection]);
      }
    } catch (error) {
      throw done.signal.aborted
        ? new NetworkDownError('Our own network could not be checked in time')
        : error;
    } finally {
      cancel();
      done.abort();
    }
  }

  /** Waits for a check that begins after this call. All callers that wait for the same check share it. */
  private check(dependency: Dependency): Promise<void> {
    const run = async (): Promise<void> => {
      const waitMs = Math.max(0, this.checkedAt[dependency] + SPACING_MS[dependency] - performance.now());
      await setTimeout(waitMs, undefined, { signal: this.options.signal });
      this.nextChecks[dependency] = undefined;
      const from = (this.checkedAt[dependency] = performance.now());
      if (dependency === 'network') return this.checkNetwork(from);

      const isAnswered = await this.options.answers[dependency]();
      const { workedAt } = this.evidence;
      if (isAnswered) workedAt[dependency] = Math.max(from, workedAt[dependency]);
      if (isAnswered || !this.wasFrozenSince(from)) this.setDown(dependency, !isAnswered);
    };
    return (this.nextChecks[dependency] ??= run());
  }

  private async checkNetwork(from: number): Promise<void> {
    const isRecheck = this.isDown('network');
    const accountIds = [...this.waiting, ...(isRecheck ? [this.outageAccountId] : [])];
    this.waiting.clear();
    // A connection has settled every failure that asked for this round.
    if (accountIds.length === 0) return;
    const hasConnected = (): boolean => this.evidence.workedAt.network >= from;
    const { hosts, suspectsResolver } = await testHosts(this.options.hosts, hasConnected);
    if (suspectsResolver && !hasConnected()) await this.check('resolver');
    this.options.signal.throwIfAborted();
    if (this.wasFrozenSince(from)) return;

    if (from > this.evidence.lastRound.from) this.evidence.lastRound = { from, hosts };
    if (hasConnected()) return;
    const excused = accountIds.find((accountId) => canExcuse(hosts, accountId));
    if (excused !== undefined) this.setNetworkDown(excused, hosts);
    // With too few hosts left to test, nothing would ever end the outage.
    else if (isRecheck && !this.isDown('resolver')) this.setDown('network', false);
  }

  private setNetworkDown(accountId?: string, unreachable = this.evidence.unreachable): void {
    this.outageAccountId = accountId;
    this.evidence.unreachable = unreachable;
    this.setDown('network', true);
  }

  /** The result of a check is not reliable if the process was frozen during it. */
  private wasFrozenSince(from: number): boolean {
    return wasFrozen({ from, to: performance.now() }, this.freezes());
  }
}
