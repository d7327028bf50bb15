/** Judges what one receiver costs while it answers nothing, against the referee's own record of its timeouts. */
import type { TimedOutcome } from '../../src/domain/outcome.js';
import { type Clock, MINUTE } from './clock.js';
import { type Delivery, type Receiver, TIMEOUT_MS } from './rows.js';
import type { Judge } from './verdict.js';

/**
 * Only another event can show whether a timeout was the event's fault, so this many events are not limited in an
 * outage.
 */
const FREE_EVENTS = 32;

export class Timeouts {
  /** The timeout streak. It leaves out events that began to hang before the last answer. */
  count = 0;
  lastAt = 0;
  private since = 0;
  private cooldownUntil = 0;
  /** Since the last answer. */
  private eventsTried = 0;
  private answeredSendAt = 0;
  private readonly hung = new WeakSet<Delivery>();
  private workflowsAtLastAnswer = 0;
  /** The sends under way that are retries, or events past the free ones. */
  private readonly limited = new Set<Delivery>();

  constructor(
    private readonly clock: Clock,
    private readonly judge: Judge,
    private readonly receiver: Receiver,
  ) {}

  liftCooldown(): void {
    this.cooldownUntil = 0;
  }

  began(delivery: Delivery): void {
    if (delivery.priority === 'test') return;
    const [{ now }, { judge, receiver, limited }] = [this.clock, this];
    if (delivery.attempts > 0 || ++this.eventsTried > FREE_EVENTS) limited.add(delivery);
    if (this.count < 3) return;
    if (limited.has(delivery)) {
      const seen = limited.size > 1 ? 'two sends at once' : 'an early send';
      judge.check(
        'cooldown',
        limited.size === 1 && (delivery.attempts === 0 || now >= this.cooldownUntil),
        receiver,
        seen,
      );
    }
    const opened = receiver.openWorkflows - this.workflowsAtLastAnswer;
    const most = FREE_EVENTS + Math.log2((now - this.since) / TIMEOUT_MS) + 2;
    judge.check('deadWorkflows', opened <= most, receiver, opened);
  }

  excused(delivery: Delivery): void {
    this.limited.delete(delivery);
  }

  ended(delivery: Delivery, { error, startedAt, durationMs }: TimedOutcome): void {
    const endedAt = startedAt + durationMs;
    this.limited.delete(delivery);
    if (error !== 'timeout') {
      this.count = this.eventsTried = 0;
      this.answeredSendAt = Math.max(this.answeredSendAt, startedAt);
      this.workflowsAtLastAnswer = this.receiver.openWorkflows - (error ? 0 : 1);
    } else if (delivery.priority !== 'test') {
      const isKnownToHang = startedAt < this.answeredSendAt || (this.count === 0 && this.hung.has(delivery));
      this.hung.add(delivery);
      if (isKnownToHang) return;
      if (++this.count === 1) this.since = startedAt;
      this.lastAt = this.clock.now;
      this.cooldownUntil = endedAt + Math.min((endedAt - this.since) / 10, 16 * MINUTE);
    }
  }
}
