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
import type { Clock } from './clock.js';
import type { Dice } from './dice.js';
import { Dispatcher } from './dispatcher.js';
import { FollowUps } from './follow-ups.js';
import { Queue } from './queue.js';
import type { Referee } from './referee.js';
import { type Delivery, type Event, type Receiver, RETENTION_MS, RULES } from './rows.js';

const WORKFLOW_START_MS = 20;

export class Service {
  readonly queue = new Queue();
  readonly dispatcher: Dispatcher;
  private readonly followUps: FollowUps;
  private serial = 0;

  constructor(
    private readonly clock: Clock,
    private readonly dice: Dice,
    private readonly referee: Referee,
  ) {
    this.dispatcher = new Dispatcher(clock, this.queue, referee, (delivery) => this.lease(delivery));
    this.followUps = new FollowUps(clock, referee, (receiver, event) => this.redeliver(receiver, event));
  }

  accept(receiver: Receiver, priority: 'event' | 'test' = 'event'): void {
    const event = { number: ++this.serial, createdAt: this.clock.now, failedAt: 0, autoRecoveries: 0 };
    this.create(receiver, event, priority);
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
    this.dispatcher.offer(gateChanged(receiver));
  }

  private redeliver(receiver: Receiver, event: Event): void {
    receiver.failed.delete(event);
    this.create(receiver, event, 'redelivery');
  }

  private create(receiver: Receiver, event: Event, priority: Priority): void {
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
  }

  private enqueue(delivery: Delivery): void {
    const { receiver, availableAt: from, priority } = delivery;
    this.queue.move(delivery, 'available');
    this.dispatcher.offer({ receiverId: receiver.receiverId, accountId: receiver.accountId, from, priority });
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
    const outcome = Object.assign(receiver.server(now, event), { startedAt: now });
    this.clock.after(outcome.durationMs, () => this.record(delivery, outcome));
  }

  private record(delivery: Delivery, outcome: TimedOutcome): void {
    const [{ receiver }, { now }, { retry }] = [delivery, this.clock, RULES];
    const backoffMs = backoffAfter(++delivery.attempts, retry, outcome.retryAfterMs, this.dice.chance());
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
    if (pace !== before.pace) this.dispatcher.offer(paceChanged(receiver));
    this.dispatcher.wake();
  }

  private wakeRetry(delivery: Delivery): void {
    const { receiverId, accountId, facts, pending } = delivery.receiver;
    if (!pending.has(delivery)) return;
    const { now } = this.clock;
    const moment = { now, load: new Load(this.queue.busy(), now, RULES, 'retry'), rules: RULES };
    if (admitRetry({ receiverId, accountId, facts, jobs: [delivery] }, moment)) this.lease(delivery);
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
