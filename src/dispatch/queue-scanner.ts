import type { Stores } from '../db/stores.js';
import { hasOverdue } from '../scheduling/backlog.js';
import type { Claimer } from './claimer.js';

const SCAN_EVERY_MS = 1_000;
/** After an outage of the database, senders get this long to write the outcomes that they hold before their leases are taken. */
const GRACE_AFTER_OUTAGE_MS = 3_000;

/**
 * Tells the dispatcher what waits, in case an announcement was lost. Whatever is overdue goes back in the queue, where the
 * dispatcher learns what became of its workflow.
 */
export class QueueScanner {
  private polledAt?: number;
  private hasLapsed = false;
  /** Infinity while the database fails. */
  private requeuesFrom = 0;

  constructor(
    private readonly stores: Pick<Stores, 'scans' | 'leases'>,
    private readonly claimer: Claimer,
    private readonly wakeDispatcher: () => void,
  ) {}

  /** Finds new work and lapsed leases, at a cost that does not depend on the backlog. */
  async poll(): Promise<void> {
    const { scans, leases } = this.stores;
    const { now, offers, hasLapsed } = await this.read(scans.findRecent(this.polledAt));
    this.polledAt = now;
    for (const offer of offers) this.claimer.offer(offer);
    this.wakeDispatcher();

    this.hasLapsed ||= hasLapsed;
    if (!this.hasLapsed || performance.now() < this.requeuesFrom) return;
    await leases.requeueOverdue([]);
    this.hasLapsed = false;
  }

  /** Reads the whole queue, and returns how long to wait before the next time. */
  async scan(): Promise<number> {
    const { scans, leases } = this.stores;
    const found = await this.read(scans.take());
    this.claimer.learn(found);
    this.wakeDispatcher();

    const overdue = found.waiting
      .filter((waiting) => hasOverdue(waiting, found.now))
      .map(({ receiverId }) => receiverId);
    if (overdue.length > 0 && performance.now() >= this.requeuesFrom) await leases.requeueOverdue(overdue);
    return Math.max(scans.sleepMs, SCAN_EVERY_MS);
  }

  private async read<T>(reading: Promise<T>): Promise<T> {
    const found = await reading.catch((error: unknown) => {
      this.requeuesFrom = Infinity;
      throw error;
    });
    this.requeuesFrom = Math.min(this.requeuesFrom, performance.now() + GRACE_AFTER_OUTAGE_MS);
    return found;
  }
}
