/** The customers' side of a run: connecting receivers, and sending them events. */
import { Clock, DAY, MINUTE, START } from './clock.js';
import { Dice } from './dice.js';
import { Network } from './network.js';
import { Referee } from './referee.js';
import { type KindName, NEW_HEALTH, type Receiver } from './rows.js';
import type { Server } from './servers.js';
import { Service } from './service.js';
import type { Verdict } from './verdict.js';

/** What all the worlds of a run share. */
export interface Run {
  seed: number;
  verdict: Verdict;
}

export class World {
  readonly clock = new Clock();
  readonly network = new Network(this.clock);
  readonly referee: Referee;
  readonly dice: Dice;
  readonly service: Service;
  /** When the traffic stops. */
  readonly end: number;

  constructor({ seed, verdict }: Run, scenario: string, days = 1) {
    this.referee = new Referee(this.clock, verdict.judgeOf(scenario, this.clock));
    this.dice = new Dice(seed);
    this.service = new Service(this.clock, this.dice, this.network, this.referee);
    this.end = START + days * DAY;
  }

  /** Lets time pass in a scenario. Scans are rare, so that they do not hide bugs in the ready list. */
  pass(ms: number): void {
    const [{ clock, dice, service }, until] = [this, this.clock.now + ms];
    const gap = (): number => dice.gap(2 * MINUTE);
    clock.repeat(clock.now + gap(), until, gap, () => service.dispatchers.checkAndScan());
    clock.runUntil(until);
  }

  /** Goes on until each expected try has come, or for `mostMs`, so that a breach shows how long the wait was. */
  awaitTries(mostMs: number): void {
    const until = this.clock.now + mostMs;
    while (this.referee.isExpectingTries && this.clock.now < until) this.pass(Math.min(MINUTE, mostMs));
    this.referee.closeDeadlines();
  }

  /** In a new account, unless one is named. A third of all receivers have `auto_recover`. */
  connect(kind: KindName, server: Server, accountId?: string): Receiver {
    const { receivers } = this.service.queue;
    const receiver: Receiver = {
      receiverId: `receiver-${receivers.size}`,
      accountId: accountId ?? `account-${receivers.size}`,
      kind,
      server,
      autoRecover: receivers.size % 3 === 0,
      facts: {},
      health: NEW_HEALTH,
      pending: new Set(),
      failed: new Set(),
      openWorkflows: 0,
      answeredSendAt: 0,
    };
    receivers.set(receiver.receiverId, receiver);
    this.referee.watch(receiver);
    return receiver;
  }

  /** Acts at random times while there is traffic. */
  sometimes(meanMs: number, action: () => void, from = START): void {
    const gap = (): number => this.dice.gap(meanMs);
    this.clock.repeat(from + gap(), this.end, gap, action);
  }

  /** Events at random times, and a test every twenty days or so. */
  trickle(receiver: Receiver, meanMs = DAY, from = START): void {
    this.sometimes(meanMs, () => this.service.accept(receiver), from);
    this.sometimes(20 * DAY, () => this.service.accept(receiver, 'test'), from);
  }

  /** `count` events, evenly spaced. */
  stream(receiver: Receiver, count: number, gapMs: number, from = this.clock.now): void {
    const accept = (): void => void this.service.accept(receiver);
    this.clock.repeat(from, from + count * gapMs, () => gapMs, accept);
  }
}
