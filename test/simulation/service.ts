/** A delivery's life, from its acceptance to its end. Each decision is left to `src/scheduling`. */
import type { DeliveryStatus, Priority } from '../../src/domain/delivery.js';
import type { TimedOutcome } from '../../src/domain/outcome.js';
import { backoffAfter } from '../../src/domain/retry-policy.js';
import { gateChanged, paceChanged } from '../../src/scheduling/agenda.js';
import { endingOf } from '../../src/scheduling/ending.js';
import { gateOf, lastCheck } from '../../src/scheduling/gate.js';
import { Load } from '../../src/scheduling/load.js';
import { admitRetry } from '../../src/scheduling/order.js';
import { withoutRest } from '../../src/scheduling/pace.js';
import { stallDelayMs } from '../../src/scheduling/stall.js';
import type { Clock } from './clock.js';
import type { Dice } from './dice.js';
import { Dispatchers } from './dispatchers.js';
import { EgressWatch } from './egress-watch.js';
import { FollowUps } from './follow-ups.js';
import type { Network } from './network.js';
import { Queue } from './queue.js';
import type { Referee } from './referee.js';
import { type Delivery, type Event, type Receiver, RETENTION_MS, RULES } from './rows.js';

const WORKFLOW_START_MS = 20;

export class Service {
  readonly queue = new Queue();
  readonly dispatchers: Dispatchers;
  private readonly egress: EgressWatch;
  private readonly holds = new Set<string>();
  private readonly followUps: FollowUps;
  private serial = 0;

  constructor(
    private readonly clock: Clock,
    private readonly dice: Dice,
    private readonly network: Network,
    private readonly referee: Referee,
  ) {
    this.egress = new EgressWatch(clock, network, () => this.dispatchers.wake());
    const lease = (delivery: Delivery): void => this.lease(delivery);
    this.dispatchers = new Dispatchers(
      { clock, dice, queue: this.queue, egress: this.egress, lease },
      referee,
    );
    this.followUps = new FollowUps(clock, referee, (receiver, event) => this.redeliver(receiver, event));
  }

  accept(receiver: Receiver, priority: 'event' | 'test' = 'event'): Delivery {
    const event = { number: ++this.serial, createdAt: this.clock.now, failedAt: 0, autoRecoveries: 0 };
    return this.create(receiver, event, priority);
  }

  redeliver(receiver: Receiver, event: Event): Delivery {
    receiver.failed.delete(event);
    return this.create(receiver, event, 'redelivery');
  }

  /** `scope` is an account's id, or `all`. Lifting a hold names no receiver, so the dispatchers survey the queue. */
  setHold(scope: string, isHeld: boolean): void {
    this.holds[isHeld ? 'add' : 'delete'](scope);
    for (const receiver of this.queue.receivers.values()) {
      const wasHeld = receiver.facts.isHeld;
      receiver.facts.isHeld = this.holds.has('all') || this.holds.has(receiver.accountId);
      if (wasHeld && !receiver.facts.isHeld) this.referee.holdLifted(receiver);
    }
    if (!isHeld) this.dispatchers.survey();
  }

  pause({ facts }: Receiver): void {
    facts.isPaused = true;
  }

  resume(receiver: Receiver): void {
    receiver.facts.isPaused = false;
    this.tryAtOnce(receiver);
  }

  recover(receiver: Receiver): void {
    for (const event of [...receiver.failed]) this.redeliver(receiver, event);
    this.tryAtOnce(receiver);
  }

  expire(): void {
    for (const receiver of this.queue.receivers.values()) {
      for (const delivery of receiver.pending) {
        if (delivery.createdAt > this.clock.now - RETENTION_MS) break;
        if (delivery.state === 'leased' || delivery.state === 'sending') continue;
        this.end(delivery, 'cancelled');
        this.followUps.store(receiver, { ...receiver.health, hasUntold: true });
      }
    }
  }

  private tryAtOnce(receiver: Receiver): void {
    receiver.facts.pace &&= withoutRest(receiver.facts.pace);
    this.referee.restLifted(receiver);
    this.dispatchers.offer(gateChanged(receiver));
  }

  private create(receiver: Receiver, event: Event, priority: Priority): Delivery {
    const { now } = this.clock;
    const delivery: Delivery = {
      id: String(++this.serial),
      receiver,
      event,
      priority,
      state: 'available',
      createdAt: now,
      availableAt: now,
      attempts: 0,
      isRetry: false,
      hasWorkflow: false,
    };
    this.referee.created(delivery);
    this.enqueue(delivery);
    return delivery;
  }

  private enqueue(delivery: Delivery, from = delivery.availableAt): void {
    const { receiver, priority } = delivery;
    this.queue.move(delivery, 'available', from);
    this.dispatchers.offer({
      receiverId: receiver.receiverId,
      accountId: receiver.accountId,
      from,
      priority,
    });
  }

  private lease(delivery: Delivery): void {
    this.queue.move(delivery, 'leased');
    if (!delivery.hasWorkflow) delivery.receiver.openWorkflows++;
    delivery.hasWorkflow = true;
    this.clock.after(WORKFLOW_START_MS, () => this.send(delivery));
  }

  private send(delivery: Delivery): void {
    const [{ receiver, priority, event }, { now }] = [delivery, this.clock];
    const check = lastCheck(gateOf(receiver.facts, priority === 'test'), this.queue.sending(receiver), now);
    if (check.next === 'queue') this.enqueue(delivery);
    if (check.next === 'sleep') this.clock.after(Math.ceil(check.ms), () => this.send(delivery));
    if (check.next !== 'send') return;

    receiver.facts.lastSendAt = check.slot;
    this.queue.move(delivery, 'sending');
    this.referee.began(delivery);
    const outcome = Object.assign(this.network.post(receiver, event), { startedAt: now });
    this.egress.follow(receiver, outcome, (isOurs) =>
      isOurs ? this.stall(delivery) : this.record(delivery, outcome),
    );
  }

  private stall(delivery: Delivery): void {
    const { now } = this.clock;
    this.referee.excused(delivery);
    delivery.stalledSince ??= now;
    this.enqueue(delivery, now + Math.ceil(stallDelayMs(now - delivery.stalledSince)));
  }

  private record(delivery: Delivery, outcome: TimedOutcome): void {
    const [{ receiver }, { now }, { retry }] = [delivery, this.clock, RULES];
    const backoffMs = backoffAfter(++delivery.attempts, retry, outcome.retryAfterMs, this.dice.chance());
    delivery.stalledSince = undefined;
    const before = { health: receiver.health, pace: receiver.facts.pace ?? null };
    const { status, pace, health, notices } = endingOf(
      { outcome, backoffMs, isTest: delivery.priority === 'test', isCancelled: false },
      before,
      { now, retry, autoRecover: receiver.autoRecover },
    );
    this.referee.ended(delivery, outcome, status === 'pending' ? backoffMs : null);

    if (status === 'pending') {
      this.queue.move(delivery, 'backoff', now + backoffMs!);
      this.clock.after(backoffMs!, () => this.wakeRetry(delivery));
    } else this.end(delivery, status);
    this.followUps.store(receiver, health, notices);
    receiver.facts.pace = pace ?? undefined;
    if (pace !== before.pace) this.dispatchers.offer(paceChanged(receiver));
    this.dispatchers.wake();
  }

  private wakeRetry(delivery: Delivery): void {
    const { receiverId, accountId, facts, pending } = delivery.receiver;
    if (!pending.has(delivery)) return;
    const { now } = this.clock;
    const moment = { now, load: new Load(this.queue.busy(), now, RULES, 'retry'), rules: RULES };
    const candidate = { receiverId, accountId, facts, jobs: [delivery] };
    if (!this.egress.isOutage && admitRetry(candidate, moment)) this.lease(delivery);
    else this.enqueue(delivery);
  }

  private end(delivery: Delivery, status: DeliveryStatus): void {
    const { receiver, event } = delivery;
    this.queue.move(delivery, null);
    if (delivery.hasWorkflow) receiver.openWorkflows--;
    if (status === 'failed' && delivery.priority !== 'test') {
      event.failedAt = this.clock.now;
      receiver.failed.add(event);
    }
    this.referee.finished(delivery, status);
  }
}
