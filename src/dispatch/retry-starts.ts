import type { Lease } from '../domain/delivery.js';
import type { Logger } from '../telemetry/logger.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import { Loop } from './loop.js';

const MOST_WAITING = 10_000;
/** Many first attempts can time out together. Starting all their workflows at once would delay other deliveries. */
const BETWEEN_STARTS_MS = 25;
/** There is no sleep between starts when a backoff has less than this left. */
const URGENT_MS = 5_000;
const IDLE_MS = 60_000;

/**
 * In direct mode, starts the workflow that retries a failed first attempt. The list is only a shortcut. If a delivery
 * is dropped from it, or the process dies, a dispatcher starts the workflow when the backoff is overdue.
 */
export class RetryStarts {
  private readonly waiting: { lease: Lease; dueAt: number }[] = [];
  private readonly loop: Loop;

  constructor(
    private readonly workflows: DeliveryWorkflows,
    log: Logger,
  ) {
    this.loop = new Loop('starting of retries', () => this.startNext(), log);
  }

  add(lease: Lease, backoffMs: number): void {
    if (this.waiting.length === MOST_WAITING) return;
    if (this.waiting.push({ lease, dueAt: performance.now() + backoffMs }) === 1) this.loop.wake();
  }

  stop(): Promise<void> {
    return this.loop.stop();
  }

  private async startNext(): Promise<number> {
    const next = this.waiting.shift();
    if (!next) return IDLE_MS;
    await this.workflows.startAfter(next.lease, next.dueAt - performance.now());
    return next.dueAt - performance.now() < URGENT_MS ? 0 : BETWEEN_STARTS_MS;
  }
}
