import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { Priority } from '../../domain/delivery.js';
import type { Offer } from '../../scheduling/ready-list.js';
import type { Database } from '../connection/database.js';

/** Under load, leases end all the time. Telling of them this seldom lets each claim give several new ones. */
const BETWEEN_LEASE_ENDS_MS = 40;

/** What a process can be told. */
export interface Listener {
  offered: (offer: Offer) => void;
  leaseEnded: () => void;
  gatesChanged: () => void;
  /** Workflows are owed a cancellation. */
  cancelled: () => void;
  /** This account has a new event. */
  stored: (accountId: string) => void;
}

function hear(listener: Listener, message: string): void {
  const [kind, first = '', accountId = '', priority, from] = message.split(' ') as [
    keyof Listener,
    ...string[],
  ];
  if (kind === 'offered')
    listener.offered({ receiverId: first, accountId, priority: priority as Priority, from: Number(from) });
  // A later release may announce other things.
  else if (Object.hasOwn(listener, kind)) listener[kind](first);
}

/**
 * Tells this process, and the others by `NOTIFY`. Call it after the commit: a `NOTIFY` inside a transaction holds a lock on
 * the whole database until that is on disk. One that is lost only leaves the work to the next scan or sweep.
 */
export class Announcer {
  private readonly name = randomUUID();
  private readonly untold = new Set<string>();
  private own?: Listener;
  private isNotifying = false;
  private leaseEnds: 'none' | 'told' | 'untold' = 'none';

  constructor(private readonly db: Database) {}

  /** Has `listener` told at once of what this process announces, and returns what hears the others' announcements. */
  listen(listener: Listener): (payload: string) => void {
    this.own = listener;
    return (payload) => {
      if (!payload.startsWith(this.name)) hear(listener, payload.slice(this.name.length));
    };
  }

  offered(offers: Offer[]): void {
    this.tell(
      offers.map(
        ({ receiverId, accountId, priority, from }) =>
          `offered ${receiverId} ${accountId} ${priority} ${from}`,
      ),
    );
  }

  gatesChanged(): void {
    this.tell(['gatesChanged']);
  }

  cancelled(): void {
    this.tell(['cancelled']);
  }

  stored(accountIds: string[]): void {
    this.tell(accountIds.map((accountId) => `stored ${accountId}`));
  }

  /** The first is told at once, and all that come in the gap after it as one. */
  leaseEnded(): void {
    if (this.leaseEnds !== 'none') {
      this.leaseEnds = 'untold';
      return;
    }
    this.leaseEnds = 'told';
    this.tell(['leaseEnded']);
    void setTimeout(BETWEEN_LEASE_ENDS_MS, undefined, { ref: false }).then(() => {
      const hasMore = this.leaseEnds === 'untold';
      this.leaseEnds = 'none';
      if (hasMore) this.leaseEnded();
    });
  }

  private tell(messages: string[]): void {
    this.db.afterCommit(() => {
      for (const message of new Set(messages)) {
        if (this.own) hear(this.own, message);
        this.untold.add(this.name + message);
      }
      if (!this.isNotifying) void this.notify();
    });
  }

  /** What is announced in the same turn of the event loop, or during a `NOTIFY`, goes in one. */
  private async notify(): Promise<void> {
    this.isNotifying = true;
    while (this.untold.size > 0) {
      await setTimeout(0, undefined, { ref: false });
      const payloads = [...this.untold];
      this.untold.clear();
      await this.db
        .query(`SELECT pg_notify('olesa_news', unnest($1::text[]))`, [payloads])
        .catch(() => undefined);
    }
    this.isNotifying = false;
  }
}
