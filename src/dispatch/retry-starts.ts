import type { Lease } from '../domain/delivery.js';
import type { Logger } from '../telemetry/logger.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import { Loop } from './loop.js';

const MOST_WAITING = 10_000;
/** A crowd's first attempts time out together, and starting all their workflows at once would delay everyone else. */
const BETWEEN_STARTS_MS = 25;
/** One whose backoff is nearly over gets no such rest. */
const URGENT_MS = 5_000;
const IDLE_MS = 60_000;

/**
 * Starts the workflows that make the retries after first attempts without one. The list is only a shortcut: a delivery that
 * is dropped from it, or lost with the process, gets its workflow from a dispatcher when its backoff is overdue.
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
