import type { DeliveryStatus } from '../domain/delivery.js';
import { eventIdOf } from '../domain/event.js';
import { notFound } from '../domain/problem.js';
import type { Database } from './database.js';
import { Attempt, Delivery, type Receiver } from './entities.js';
import { type Page, type PageRequest, readPage } from './page.js';

export interface JournalFilter {
  status?: DeliveryStatus;
  eventId?: string;
  runId?: string;
}

/** Reads the journal. It takes a receiver, which only that receiver's account can have got. */
export class JournalStore {
  constructor(private readonly db: Database) {}

  list(receiver: Receiver, filter: JournalFilter, page: PageRequest): Promise<Page<Delivery>> {
    const { status, runId } = filter;
    // A run names its event, so one index serves both filters.
    const eventId = filter.eventId ?? (runId && eventIdOf(receiver.accountId, runId));
    const where = {
      receiverId: receiver.id,
      ...(status && { status }),
      ...(eventId && { eventId }),
      ...(runId && { runId }),
    };
    return this.db.session(({ manager }) =>
      readPage(page, (window) =>
        manager.find(Delivery, { where, order: { createdAt: 'DESC', seq: 'DESC' }, ...window }),
      ),
    );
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
