import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { Database } from './database.js';
import type { Channel, Wakers } from './wakeups.js';

/** Under load, turns end all the time. Telling of them this seldom lets each claim give several new ones. */
const BETWEEN_MOVES_MS = 40;

/**
 * Wakes every process's dispatcher, canceller or feed readers. Call it after the commit: a `NOTIFY` inside a transaction
 * holds a lock on the whole database until that is on disk. One that is lost only leaves the work to the next sweep.
 */
export class Announcer {
  private readonly name = randomUUID();
  private own?: Wakers;

  /** There are new deliveries, or a gate has opened. */
  readonly added: () => void = this.coalesced('olesa_queue', 0);
  /** A turn has ended, or a delivery is back in the queue. */
  readonly moved: () => void = this.coalesced('olesa_queue', BETWEEN_MOVES_MS);
  /** Workflows are owed a cancellation. */
  readonly cancelled: () => void = this.coalesced('olesa_cancel', 0);
  /** These accounts have new events. */
  readonly stored: (accountIds: string[]) => void = this.coalesced('olesa_events', 0);

  constructor(private readonly db: Database) {}

  /** Wakes these at once for what this process announces, and returns the wakers for what PostgreSQL passes on. */
  wakeFirst(wakers: Wakers): Wakers {
    this.own = wakers;
    return {
      ...wakers,
      olesa_queue: (sender) => {
        if (sender !== this.name) wakers.olesa_queue(sender);
      },
    };
  }

  /** The first call tells at once. All that come while it does, or in the gap after, are told as one. */
  private coalesced(channel: Channel, gapMs: number): (payloads?: string[]) => void {
    const untold = new Set<string>();
    let isTelling = false;
    const tell = async (): Promise<void> => {
      isTelling = true;
      while (untold.size > 0) {
        const values = [channel, [...untold]];
        for (const payload of untold) this.own?.[channel](payload);
        untold.clear();
        await this.db.query('SELECT pg_notify($1, unnest($2::text[]))', values).catch(() => undefined);
        await setTimeout(gapMs, undefined, { ref: false });
      }
      isTelling = false;
    };
    return (payloads = [this.name]) =>
      this.db.afterCommit(() => {
        for (const payload of payloads) untold.add(payload);
        if (!isTelling) void tell();
      });
  }
}
