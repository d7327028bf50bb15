import type { Stores } from '../../db/stores.js';
import { hasOverdue } from '../../scheduling/backlog.js';

/** After an outage of the database, senders get this long to write the outcomes that they hold before their leases are taken. */
const GRACE_AFTER_OUTAGE_MS = 3_000;

/**
 * Tells the dispatcher of all that waits, in case an announcement was lost. Whatever is overdue goes back in the queue,
 * where the dispatcher learns what became of its workflow.
 */
export class Surveyor {
  private hasFailed = false;
  private requeuesFrom = 0;

  constructor(
    private readonly stores: Pick<Stores, 'surveys' | 'claims' | 'leases'>,
    private readonly wakeDispatcher: () => void,
    private readonly everyMs: number,
  ) {}

  /** Returns how long to rest before the next. */
  async survey(): Promise<number> {
    const { surveys, claims, leases } = this.stores;
    const found = await surveys.take().catch((error: unknown) => {
      this.hasFailed = true;
      throw error;
    });
    if (this.hasFailed)
      [this.hasFailed, this.requeuesFrom] = [false, performance.now() + GRACE_AFTER_OUTAGE_MS];
    claims.learn(found);
    this.wakeDispatcher();

    const overdue = found.waiting
      .filter((waiting) => hasOverdue(waiting, found.now))
      .map(({ receiverId }) => receiverId);
    if (overdue.length > 0 && performance.now() >= this.requeuesFrom) await leases.requeueOverdue(overdue);
    return Math.max(surveys.restMs, this.everyMs);
  }
}
