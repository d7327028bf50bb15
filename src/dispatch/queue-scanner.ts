import type { Stores } from '../db/stores.js';
import { hasOverdue } from '../scheduling/backlog.js';
import type { Claimer } from './claimer.js';

const SCAN_EVERY_MS = 1_000;
/** After a database outage, senders get this long to write their outcomes before their lapsed leases are taken back. */
const GRACE_AFTER_OUTAGE_MS = 3_000;

/**
 * Tells the dispatcher which jobs wait, in case an announcement was lost. It also queues overdue jobs again, so that
 * the dispatcher checks their workflows.
 */
export class QueueScanner {
  private polledAt?: number;
  private hasLapsed = false;
  /** No job is queued again before this time. It is Infinity while the database is failing. */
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

  /** Reads the whole queue, and returns how long to sleep before the next scan. */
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
