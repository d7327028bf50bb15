/** The customers' side of a run: connecting receivers, and sending them events. */
import { Clock, DAY, START } from './clock.js';
import { Dice } from './dice.js';
import { Referee } from './referee.js';
import { type KindName, NEW_HEALTH, type Receiver } from './rows.js';
import type { Server } from './servers.js';
import { Service } from './service.js';

export class World {
  readonly clock = new Clock();
  readonly referee = new Referee(this.clock);
  readonly dice: Dice;
  readonly service: Service;
  /** When the traffic stops. */
  readonly end: number;

  constructor(seed: number, days: number) {
    this.dice = new Dice(seed);
    this.service = new Service(this.clock, this.dice, this.referee);
    this.end = START + days * DAY;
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
    const accept = (): void => this.service.accept(receiver);
    this.clock.repeat(from, from + count * gapMs, () => gapMs, accept);
  }
}
