import { randomUUID } from 'node:crypto';
import type { Actor, Change } from '../../domain/audit.js';
import { notFound } from '../../domain/problem.js';
import { enterAccount } from '../accounts/account-lock.js';
import { record } from '../audit/record.js';
import type { Announcer } from '../announcements/announcer.js';
import type { Database } from '../connection/database.js';
import { Hold } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../paging.js';
import { isPaused } from '../queue/facts.js';
import { statement } from '../statement.js';

const COLUMNS = 'id, account_id AS "accountId", host, reason, created_at AS "createdAt"';

// A restore uses these three statements too, so they must work on every schema since 0.2.0.
export const ALL_HOLDS = `SELECT ${COLUMNS} FROM holds ORDER BY created_at, id`;

/** If the id is taken, this returns the existing hold unchanged. */
export const insertHold = statement(`
  INSERT INTO holds (id, account_id, host, reason) VALUES ($id, $accountId, $host, $reason)
  ON CONFLICT (id) DO UPDATE SET id = holds.id RETURNING ${COLUMNS}`);

export const deleteHold = statement(`DELETE FROM holds WHERE id = $id RETURNING ${COLUMNS}`);

const covers = (hold: string): string => `
  coalesce(${hold}.account_id = r.account_id, ${hold}.host = ANY (host_and_parents(url_host(r.origin))), true)`;

/** A test ignores a pause, but not a hold. */
const readHeld = statement(`
  SELECT ${COLUMNS}, held.* FROM holds hold, LATERAL (
    SELECT coalesce(sum(jobs), 0)::integer AS waiting, coalesce(sum(jobs) FILTER (
      WHERE (is_test OR NOT ${isPaused('r')})
        AND NOT EXISTS (SELECT FROM holds other WHERE other.id <> hold.id AND ${covers('other')})
    ), 0)::integer AS freed
    FROM (
      SELECT receiver_id, priority = 'test' AS is_test, count(*) AS jobs FROM queue
      WHERE state IN ('available', 'backoff') GROUP BY 1, 2
    ) queued, LATERAL (SELECT * FROM receivers WHERE id = receiver_id AND disabled_at IS NULL LIMIT 1) r
    WHERE ${covers('hold')}
  ) held WHERE id = $id`);

/** `freed` counts the waiting deliveries that no pause or other hold stops. */
export type Held = Hold & { waiting: number; freed: number };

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
      const [placed] = (await session.query<Hold>(
        ...insertHold({ ...hold, id: hold.id ?? randomUUID() }),
      )) as [Hold];
      await record(session, actor, changeOf('hold.placed', placed));
      return placed;
    });
  }

  async lift(id: string, actor: Actor): Promise<void> {
    await this.db.transaction(async (session) => {
      const [hold] = await session.query<Hold>(...deleteHold({ id }));
      if (!hold) throw notFound('hold');
      await record(session, actor, changeOf('hold.lifted', hold));
    });
    this.announcer.gatesChanged();
  }

  async get(id: string): Promise<Held> {
    const [held] = await this.db.query<Held>(...readHeld({ id }));
    if (!held) throw notFound('hold');
    return held;
  }

  list(page: PageRequest): Promise<Page<Hold>> {
    return this.db.session(({ manager }) =>
      readPage(manager.createQueryBuilder(Hold, 'hold'), ['createdAt', 'id'], page),
    );
  }
}
