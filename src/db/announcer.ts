import { setTimeout } from 'node:timers/promises';
import type { Database } from './database.js';
import { type Channel, notify } from './wakeups.js';

/** Under load, turns end all the time. Telling of them this seldom lets each claim give several new ones. */
const BETWEEN_MOVES_MS = 40;

/**
 * Wakes every process's dispatcher or canceller. Call it after the commit: a `NOTIFY` inside a transaction holds a
 * lock on the whole database until that is on disk. One that is lost only leaves the work to the next sweep.
 */
export class Announcer {
  /** There are new deliveries, or a gate has opened. */
  readonly added = this.coalesced('olesa_queue', 0);
  /** A turn has ended, or a delivery is back in the queue. */
  readonly moved = this.coalesced('olesa_queue', BETWEEN_MOVES_MS);
  /** Workflows are owed a cancellation. */
  readonly cancelled = this.coalesced('olesa_cancel', 0);

  constructor(private readonly db: Database) {}

  /** The first call tells at once. All that come while it does, or in the gap after, are told as one. */
  private coalesced(channel: Channel, gapMs: number): () => void {
    let calls = 0;
    const tell = async (): Promise<void> => {
      while (calls > 0) {
        const told = calls;
        await this.db.query(`SELECT ${notify(channel)}`).catch(() => undefined);
        await setTimeout(gapMs, undefined, { ref: false });
        calls -= told;
      }
    };
    return () => {
      if (++calls === 1) void tell();
    };
  }
}
