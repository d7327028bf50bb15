import { PLATFORM } from '../../domain/audit.js';
import { notFound } from '../../domain/problem.js';
import type { Trail } from '../../domain/trail.js';
import { enterAccount } from '../accounts/account-lock.js';
import type { Announcer } from '../connection/announcer.js';
import type { Database, Session } from '../connection/database.js';
import { Hold } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../connection/page.js';

/** The platform's holds. They are inputs to the gate, so placing or lifting one rewrites no delivery. */
export class HoldStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly trail: Trail,
  ) {}

  place(hold: Pick<Hold, 'reason' | 'accountId' | 'host'>): Promise<Hold> {
    const db = hold.accountId ? this.db.forAccount(hold.accountId) : this.db;
    return this.changing(db, 'hold.placed', async (session) => {
      if (hold.accountId) await enterAccount(session, hold.accountId, PLATFORM);
      return session.manager.save(session.manager.create(Hold, hold), { transaction: false });
    });
  }

  async lift(id: string): Promise<void> {
    await this.changing(this.db, 'hold.lifted', async ({ manager }) => {
      const hold = await manager.findOneBy(Hold, { id });
      if (!hold) throw notFound('hold');
      await manager.delete(Hold, { id });
      return hold;
    });
    this.announcer.holdLifted();
  }

  list(page: PageRequest): Promise<Page<Hold>> {
    return this.db.session(({ manager }) =>
      readPage(manager.createQueryBuilder(Hold, 'hold'), ['createdAt', 'id'], page),
    );
  }

  private async changing(
    db: Database,
    action: 'hold.placed' | 'hold.lifted',
    work: (session: Session) => Promise<Hold>,
  ): Promise<Hold> {
    const changed = await db.transaction(work);
    this.trail({ action, account_id: changed.accountId, host: changed.host, id: changed.id });
    return changed;
  }
}
