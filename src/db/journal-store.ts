import type { DeliveryStatus } from '../domain/delivery.js';
import { eventIdOf } from '../domain/event.js';
import { notFound } from '../domain/problem.js';
import type { Database } from './database.js';
import { Attempt, Delivery, type Receiver } from './entities.js';
import { OneAtATime } from './one-at-a-time.js';
import { type Page, type PageRequest, readPage } from './page.js';
import { isUndelivered } from './undelivered.js';

export interface JournalFilter {
  status?: DeliveryStatus;
  eventId?: string;
  runId?: string;
  /** Of an entry's creation. */
  since?: Date;
  until?: Date;
  /** Only those that `recover` would send. */
  undelivered?: boolean;
}

export interface HourOfAttempts {
  start: Date;
  succeeded: number;
  failed: number;
}

const COUNT_BY_HOUR = `
  SELECT start, counts.*
  FROM generate_series(date_trunc('hour', now(), 'UTC') - interval '23 hours', now(), interval '1 hour') start,
  LATERAL (
    SELECT count(*) FILTER (WHERE error IS NULL)::integer AS succeeded, count(error)::integer AS failed
    FROM attempts WHERE receiver_id = $1 AND started_at >= start AND started_at < start + interval '1 hour'
  ) counts
  ORDER BY start`;

/** Reads the journal. It takes a receiver, which only that receiver's account can have got. */
export class JournalStore {
  private readonly longReads = new OneAtATime();

  constructor(private readonly db: Database) {}

  list(receiver: Receiver, filter: JournalFilter, page: PageRequest): Promise<Page<Delivery>> {
    const { status, runId, since, until, undelivered } = filter;
    // A run names its event, so one index serves both filters.
    const eventId = filter.eventId ?? (runId && eventIdOf(receiver.accountId, runId));
    const where = {
      receiverId: receiver.id,
      ...(status && { status }),
      ...(eventId && { eventId }),
      ...(runId && { runId }),
    };
    return this.longReads.run(receiver.accountId, () =>
      this.db.session(({ manager }) => {
        const entries = manager.createQueryBuilder(Delivery, 'entry').where(where);
        if (since) entries.andWhere('entry.createdAt >= :since', { since });
        if (until) entries.andWhere('entry.createdAt < :until', { until });
        if (undelivered) entries.andWhere(isUndelivered('"entry"'));
        return readPage(entries, ['createdAt', 'seq'], page);
      }),
    );
  }

  /** The last 24 hours, oldest first, ending with the present one. */
  lastDay(receiver: Receiver): Promise<HourOfAttempts[]> {
    return this.longReads.run(receiver.accountId, () => this.db.query(COUNT_BY_HOUR, [receiver.id]));
  }

  get(receiver: Receiver, id: string): Promise<{ delivery: Delivery; attempts: Attempt[] }> {
    return this.db.session(async ({ manager }) => {
      const delivery = await manager.findOneBy(Delivery, { id, receiverId: receiver.id });
      if (!delivery) throw notFound('delivery');
      return {
        delivery,
        attempts: await manager.find(Attempt, { where: { deliveryId: id }, order: { number: 'ASC' } }),
      };
    });
  }
}
