import { IsNull, Not } from 'typeorm';
import { notFound, Problem } from '../domain/problem.js';
import type { CancellationStore } from './queue/cancellation-store.js';
import type { Database, Session } from './database.js';
import { Receiver } from './entities.js';
import { type Page, type PageRequest, readPage } from './page.js';

const MAX_ACTIVE_RECEIVERS = 20;

const WHERE_STATUS = { active: { disabledAt: IsNull() }, disabled: { disabledAt: Not(IsNull()) }, all: {} };

/** What a customer may change. */
export type ReceiverChanges = Partial<Pick<Receiver, 'url' | 'description' | 'eventTypes'>>;

function requireActive(receiver: Receiver | null): Receiver {
  if (!receiver) throw notFound('receiver');
  if (!receiver.disabledAt) return receiver;
  throw new Problem(
    'receiver_disabled',
    'Connect a new receiver, and recover into it with from_receiver_id.',
  );
}

/** Holds off DELETE and other changes until the transaction ends, but not the accepting of reports. */
export async function lockActive({ manager }: Session, { id }: Receiver): Promise<void> {
  requireActive(await manager.findOne(Receiver, { where: { id }, lock: { mode: 'for_no_key_update' } }));
}

export class ReceiverStore {
  constructor(
    private readonly db: Database,
    private readonly cancellations: CancellationStore,
  ) {}

  create(
    receiver: Pick<Receiver, 'id' | 'accountId' | 'url' | 'sealedSecret'> & ReceiverChanges,
  ): Promise<Receiver> {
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
      await query('INSERT INTO receiver_health VALUES ($1)', [id]);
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

  async getActive(accountId: string, id: string): Promise<Receiver> {
    return requireActive(await this.get(accountId, id));
  }

  update(receiver: Receiver, changes: ReceiverChanges): Promise<Receiver> {
    return this.change(receiver, async ({ manager }) => {
      if (Object.values<unknown>(changes).every((value) => value === undefined)) return;
      await manager.update(Receiver, { id: receiver.id }, changes);
    });
  }

  /** Only the secret that is being replaced gets a grace period, so rotating again ends an earlier one. */
  rotateSecret(receiver: Receiver, sealedSecret: string, graceSeconds: number): Promise<Receiver> {
    return this.change(receiver, ({ query }) =>
      query(
        `UPDATE receivers SET sealed_secret = $2,
           previous_sealed_secret = CASE WHEN $3 > 0 THEN sealed_secret END,
           grace_ends_at = CASE WHEN $3 > 0 THEN now() + $3 * interval '1 second' END
         WHERE id = $1`,
        [receiver.id, sealedSecret, graceSeconds],
      ),
    );
  }

  /**
   * `FOR UPDATE` waits for every transaction that is adding deliveries, as those hold a lock on the row. From its
   * commit nothing is added or sent, so a backlog of any size can then be cancelled at leisure. Safe to repeat.
   */
  async disable(id: string): Promise<void> {
    await this.db.query(
      `UPDATE receivers SET disabled_at = clock_timestamp(), is_cancelling = true,
         sealed_secret = NULL, previous_sealed_secret = NULL, grace_ends_at = NULL
       WHERE id = (SELECT id FROM receivers WHERE id = $1 AND disabled_at IS NULL FOR UPDATE)`,
      [id],
    );
    await this.cancellations.cancelPending(id);
  }

  private change(receiver: Receiver, work: (session: Session) => Promise<unknown>): Promise<Receiver> {
    return this.db.transaction(async (session) => {
      await lockActive(session, receiver);
      await work(session);
      return session.manager.findOneByOrFail(Receiver, { id: receiver.id });
    });
  }
}
