/**
 * Gathers evidence for the real `blame`, as `src/egress/watch.ts` does. Both processes share it, and every send makes a
 * new connection.
 */
import type { TimedOutcome } from '../../src/domain/outcome.js';
import { blame, canExcuse, CHECK_EVERY_MS, type Evidence, type Failure } from '../../src/scheduling/blame.js';
import type { Clock } from './clock.js';
import type { Network } from './network.js';
import type { Receiver } from './rows.js';

const HOSTS_LISTED = 16;

type Then = (isOurs: boolean) => void;

export class EgressWatch {
  /** The latest success first. */
  private recent: Receiver[] = [];
  private readonly evidence: Evidence = {
    freezes: [],
    downUntil: {},
    workedAt: { resolver: -Infinity, proxy: -Infinity, network: -Infinity },
    lastRound: { from: -Infinity, hosts: [] },
    unreachable: [],
  };
  private nextCheckAt = -Infinity;
  private isChecking = false;
  /** The failed sends that wait for test connections. */
  private waiting: { failure: Failure; then: Then }[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly network: Network,
    private readonly onChange: () => void,
  ) {}

  get isOutage(): boolean {
    return this.evidence.downUntil.network === Infinity;
  }

  /** Follows a send that begins now, and says once it has ended whether it failed by a fault of ours. */
  follow(receiver: Receiver, { error, hint, startedAt, durationMs }: TimedOutcome, then: Then): void {
    const connects = hint !== 'connection_refused' && hint !== 'connect_timeout';
    if (connects) this.noteConnection();
    this.clock.after(durationMs, () => {
      if (!error)
        this.recent = [receiver, ...this.recent.filter((each) => each !== receiver)].slice(0, HOSTS_LISTED);
      const { accountId } = receiver;
      if (connects) then(false);
      else this.judge({ from: startedAt, to: this.clock.now, suspects: ['network'], accountId }, then);
    });
  }

  private judge(failure: Failure, then: Then): void {
    const verdict = blame(failure, this.evidence);
    if (verdict.is === 'unknown') {
      this.waiting.push({ failure, then });
      this.checkSoon();
    } else then(verdict.is === 'ours');
  }

  private checkSoon(outageAccountId?: string): void {
    if (this.isChecking) return;
    this.isChecking = true;
    this.clock.at(this.nextCheckAt, () => this.check(outageAccountId));
  }

  /** One round of test connections. Rounds go on during an outage. */
  private check(outageAccountId?: string): void {
    const from = this.clock.now;
    this.nextCheckAt = from + CHECK_EVERY_MS;
    const hosts = this.recent.map(({ receiverId, accountId }) => ({ accountId, addresses: [receiverId] }));
    const tests = this.recent.map((host) => this.network.testConnection(host));
    const accountIds = [outageAccountId, ...this.waiting.map(({ failure }) => failure.accountId)];
    this.clock.after(Math.max(0, ...tests.map(({ durationMs }) => durationMs)), () => {
      this.isChecking = false;
      this.evidence.lastRound = { from, hosts };
      if (tests.some(({ connects }) => connects)) this.evidence.workedAt.network = this.clock.now;
      const excused = accountIds.find((id) => this.evidence.workedAt.network < from && canExcuse(hosts, id));
      if (excused !== undefined) {
        this.evidence.unreachable = hosts;
        this.checkSoon(excused);
      }
      this.setOutage(excused !== undefined);
    });
  }

  private noteConnection(): void {
    this.evidence.workedAt.network = this.clock.now;
    this.setOutage(false);
  }

  /** The failures that wait are judged again on the new evidence. */
  private setOutage(isOutage: boolean): void {
    if (isOutage !== this.isOutage) {
      this.evidence.downUntil.network = isOutage ? Infinity : this.clock.now;
      this.onChange();
    }
    for (const { failure, then } of this.waiting.splice(0))
      this.clock.after(0, () => this.judge(failure, then));
  }
}
