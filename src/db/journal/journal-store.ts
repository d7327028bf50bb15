import { PLATFORM_ACCOUNT } from '../../domain/account.js';
import type { DeliveryStatus } from '../../domain/delivery.js';
import { eventIdOf } from '../../domain/event.js';
import { notFound } from '../../domain/problem.js';
import type { Database } from '../connection/database.js';
import { Attempt, Delivery, type Receiver } from '../entities.js';
import { OneAtATime } from '../batching/one-at-a-time.js';
import { type Page, type PageRequest, readPage } from '../paging.js';
import { mayWant } from '../receivers/selections.js';
import { type JournalEntry, withStates } from './fates.js';
import { readSummary, type Summary } from './summary.js';
import { isTakenOver, wasCreatedIn } from './undelivered.js';

export interface JournalFilter {
  status?: DeliveryStatus;
  eventId?: string;
  eventType?: string;
  runId?: string;
  /** At least eight hex digits, with no hyphen. */
  runIdPrefix?: string;
  /** Bounds on an entry's creation time. With `undelivered`, any entry of the same event may fall in the period. */
  since?: Date;
  until?: Date;
  /** Only the entries whose events are in the state `undelivered`. A receiver's filter can leave a page short. */
  undelivered?: boolean;
}

/** Reads the journal. The methods take a `Receiver`, so the caller has already checked that the account owns it. */
export class JournalStore {
  private readonly longReads = new OneAtATime();

  constructor(private readonly db: Database) {}

  list(receiver: Receiver, filter: JournalFilter, page: PageRequest): Promise<Page<JournalEntry>> {
    const { status, eventType, runId, since, until, undelivered } = filter;
    // An event's id follows from its run's id, so one index serves both filters. A notice's run id is the id of the
    // receiver it describes.
    const isOfNotices = receiver.accountId === PLATFORM_ACCOUNT;
    const eventId = filter.eventId ?? (runId && !isOfNotices && eventIdOf(receiver.accountId, runId));
    const runIdPrefix = isOfNotices && runId ? runId.replaceAll('-', '') : filter.runIdPrefix;
    const where = {
      receiverId: receiver.id,
      ...(status && { status }),
      ...(eventId && { eventId }),
      ...(eventType && { eventType }),
      ...(runId && { runId }),
    };
    return this.longReads.run(receiver.accountId, () =>
      this.db.session(async ({ manager, query }) => {
        const entries = manager.createQueryBuilder(Delivery, 'entry').where(where);
        if (runIdPrefix) {
          const [first, last] = ['0', 'f'].map((digit) => runIdPrefix.padEnd(32, digit));
          const events = 'SELECT id FROM events WHERE run_id BETWEEN :first AND :last';
          entries.andWhere(`entry.eventId = ANY (ARRAY(${events}))`, { first, last });
        }
        if (since) entries.andWhere('entry.createdAt >= :since', { since });
        if (until && !undelivered) entries.andWhere('entry.createdAt < :until', { until });
        if (undelivered)
          entries.andWhere(`"entry".is_undelivered AND ${mayWant(':receiverId', '"entry"')}`, {
            receiverId: receiver.id,
          });
        if (undelivered && receiver.disabledAt)
          entries.andWhere(
            `(SELECT NOT ${isTakenOver('"entry"', 'r')} FROM receivers r WHERE r.id = :receiverId)`,
          );
        if (until && undelivered) {
          entries.andWhere(wasCreatedIn('"entry"', 'tstzrange(:from, :until)'), {
            from: since ?? null,
            until,
          });
        }
        const found = await readPage(entries, ['createdAt', 'seq'], page);
        const items = await withStates(query, receiver.id, found.items);
        return {
          ...found,
          items: undelivered ? items.filter(({ state }) => state === 'undelivered') : items,
        };
      }),
    );
  }

  summary(receiver: Receiver): Promise<Summary> {
    return this.longReads.run(receiver.accountId, () => readSummary(this.db, receiver.id));
  }

  get(receiver: Receiver, id: string): Promise<{ delivery: JournalEntry; attempts: Attempt[] }> {
    return this.db.session(async ({ manager, query }) => {
      const found = await manager.findBy(Delivery, { id, receiverId: receiver.id });
      const [delivery] = await withStates(query, receiver.id, found);
      if (!delivery) throw notFound('delivery');
      return {
        delivery,
        attempts: await manager.find(Attempt, { where: { deliveryId: id }, order: { number: 'ASC' } }),
      };
    });
  }
}
