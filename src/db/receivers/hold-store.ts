import type { Actor, Change } from '../../domain/audit.js';
import { notFound } from '../../domain/problem.js';
import { enterAccount } from '../accounts/account-lock.js';
import { record } from '../audit/record.js';
import type { Announcer } from '../announcements/announcer.js';
import type { Database } from '../connection/database.js';
import { Hold } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../paging.js';

const changeOf = (action: Change['action'], { id, accountId, host, reason }: Hold): Change => ({
  action,
  subjectId: id,
  accountId,
  host,
  reason,
});

/** The platform's holds. The gate reads them, so placing or lifting a hold rewrites no delivery. */
export class HoldStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  /** Only a restore gives the `id`. */
  place(hold: Pick<Hold, 'reason' | 'accountId' | 'host'> & { id?: string }, actor: Actor): Promise<Hold> {
    const db = hold.accountId ? this.db.forAccount(hold.accountId) : this.db;
    return db.transaction(async (session) => {
      if (hold.accountId) await enterAccount(session, hold.accountId, actor);
      const placed = await session.manager.save(session.manager.create(Hold, hold), { transaction: false });
      await record(session, actor, changeOf('hold.placed', placed));
      return placed;
    });
  }

  async lift(id: string, actor: Actor): Promise<void> {
    await this.db.transaction(async (session) => {
      const sql = 'DELETE FROM holds WHERE id = $1 RETURNING id, account_id AS "accountId", host, reason';
      const [hold] = await session.query<Hold>(sql, [id]);
      if (!hold) throw notFound('hold');
      await record(session, actor, changeOf('hold.lifted', hold));
    });
    this.announcer.gatesChanged();
  }

  list(page: PageRequest): Promise<Page<Hold>> {
    return this.db.session(({ manager }) =>
      readPage(manager.createQueryBuilder(Hold, 'hold'), ['createdAt', 'id'], page),
    );
  }
}
