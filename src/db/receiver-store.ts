import { IsNull, Not } from 'typeorm';
import { notFound, Problem } from '../domain/problem.js';
import type { Database } from './database.js';
import { Receiver } from './entities.js';
import { type Page, type PageRequest, readPage } from './page.js';
import { notify } from './wakeups.js';

const MAX_ACTIVE_RECEIVERS = 20;

const WHERE_STATUS = { active: { disabledAt: IsNull() }, disabled: { disabledAt: Not(IsNull()) }, all: {} };

/** Leases stay: a send under way still counts toward the caps, and still journals its true outcome. */
const CANCEL_PENDING = `
  WITH cancelled AS (
    UPDATE deliveries SET status = 'cancelled', queued = false, next_attempt_at = NULL, changed_at = now()
    WHERE receiver_id = $1 AND status = 'pending'
    RETURNING id, event_id, receiver_id, trigger, started
  ), owed AS (
    INSERT INTO owed_cancellations SELECT id, event_id, receiver_id, trigger FROM cancelled WHERE started
  )
  SELECT ${notify('olesa_cancel')}`;

export class ReceiverStore {
  constructor(private readonly db: Database) {}

  create(receiver: Pick<Receiver, 'id' | 'accountId' | 'url' | 'sealedSecret'>): Promise<Receiver> {
    const { id, accountId } = receiver;
    return this.db.transaction(async ({ manager, query }) => {
      await query(`SELECT pg_advisory_xact_lock(hashtext('olesa-receivers'), hashtext($1))`, [accountId]);
      if ((await manager.countBy(Receiver, { accountId, ...WHERE_STATUS.active })) >= MAX_ACTIVE_RECEIVERS) {
        throw new Problem(
          'receiver_limit_reached',
          `An account can have ${MAX_ACTIVE_RECEIVERS} active receivers. Disable one first.`,
        );
      }
      await manager.insert(Receiver, receiver);
      return manager.findOneByOrFail(Receiver, { id });
    });
  }

  list(accountId: string, status: keyof typeof WHERE_STATUS, page: PageRequest): Promise<Page<Receiver>> {
    const where = { accountId, ...WHERE_STATUS[status] };
    return this.db.session(({ manager }) =>
      readPage(page, (window) =>
        manager.find(Receiver, { where, order: { createdAt: 'DESC', id: 'DESC' }, ...window }),
      ),
    );
  }

  async get(accountId: string, id: string): Promise<Receiver> {
    const receiver = await this.db.session(({ manager }) => manager.findOneBy(Receiver, { accountId, id }));
    if (!receiver) throw notFound('receiver');
    return receiver;
  }

  /**
   * `FOR UPDATE` waits for every transaction that is adding deliveries, as those hold `FOR KEY SHARE`. The
   * cancelling statement comes after it, with a new snapshot, so it sees what they added.
   */
  disable(accountId: string, id: string): Promise<void> {
    return this.db.transaction(async ({ manager, bulkQuery }) => {
      const receiver = await manager.findOne(Receiver, {
        where: { accountId, id },
        lock: { mode: 'pessimistic_write' },
      });
      if (!receiver) throw notFound('receiver');
      if (receiver.disabledAt) return;
      await manager.update(Receiver, { id }, { disabledAt: () => 'clock_timestamp()', sealedSecret: null });
      await bulkQuery(CANCEL_PENDING, [id]);
    });
  }
}
