/**
 * The service's suspicion of its own network, after `src/egress`. Both processes share it, and every send makes a new
 * connection.
 */
import type { TimedOutcome } from '../../src/domain/outcome.js';
import type { Clock } from './clock.js';
import type { Network } from './network.js';
import type { Receiver } from './rows.js';

const CHECK_EVERY_MS = 2_000;
const HOSTS_REMEMBERED = 20;
const HOSTS_TESTED = 3;
const FAILURES_TO_SUSPECT = 2;

type Then = (isOurs: boolean) => void;

export class EgressWatch {
  /** The latest success first. */
  private recent: Receiver[] = [];
  /** Infinity while an outage lasts. */
  private outageEndsAt = -Infinity;
  private nextCheckAt = -Infinity;
  private isChecking = false;
  /** The failed sends that wait for test connections. */
  private waiting: { accountId: string; then: Then }[] = [];

  constructor(
    private readonly clock: Clock,
    private readonly network: Network,
    private readonly onChange: () => void,
  ) {}

  get isOutage(): boolean {
    return this.outageEndsAt === Infinity;
  }

  /** Follows a send that begins now, and says once it has ended whether it failed by a fault of ours. */
  follow(receiver: Receiver, { error, hint, startedAt, durationMs }: TimedOutcome, then: Then): void {
    const connects = hint !== 'connection_refused' && hint !== 'connect_timeout';
    if (connects) this.settle(false);
    this.clock.after(durationMs, () => {
      if (!error)
        this.recent = [receiver, ...this.recent.filter((each) => each !== receiver)].slice(
          0,
          HOSTS_REMEMBERED,
        );
      if (connects || startedAt <= this.outageEndsAt) then(!connects);
      else {
        this.waiting.push({ accountId: receiver.accountId, then });
        this.checkSoon(receiver.accountId);
      }
    });
  }

  private checkSoon(accountId: string): void {
    if (this.isChecking) return;
    this.isChecking = true;
    this.clock.at(this.nextCheckAt, () => this.check(this.waiting[0]?.accountId ?? accountId));
  }

  /** Makes test connections to the hosts of other accounts than this one, and goes on doing so during an outage. */
  private check(accountId: string): void {
    this.nextCheckAt = this.clock.now + CHECK_EVERY_MS;
    const hosts = this.recent.filter((each) => each.accountId !== accountId).slice(0, HOSTS_TESTED);
    const tests = hosts.map((host) => this.network.testConnection(host));
    this.clock.after(Math.max(0, ...tests.map(({ durationMs }) => durationMs)), () => {
      this.isChecking = false;
      // Nobody waits if a send has connected meanwhile.
      if (this.waiting.length === 0 && !this.isOutage) return;
      this.settle(tests.length >= FAILURES_TO_SUSPECT && !tests.some(({ connects }) => connects));
      if (this.isOutage) this.checkSoon(accountId);
    });
  }

  private settle(isOurs: boolean): void {
    if (isOurs !== this.isOutage) {
      this.outageEndsAt = isOurs ? Infinity : this.clock.now;
      this.onChange();
    }
    for (const { then } of this.waiting.splice(0)) this.clock.after(0, () => then(isOurs));
  }
}
