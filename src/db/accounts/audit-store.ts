import type { Actor, AuditAction } from '../../domain/audit.js';
import type { Database, Session } from '../connection/database.js';
import { AuditEntry, Receiver } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../connection/page.js';

/** Call it in the transaction that makes the change. `fields` are names on the wire, never values. */
export async function audit(
  { query }: Pick<Session, 'query'>,
  { id, accountId }: Pick<Receiver, 'id' | 'accountId'>,
  action: AuditAction,
  actor: Actor,
  fields: string[] = [],
): Promise<void> {
  await query(
    `INSERT INTO audit_log (account_id, receiver_id, action, actor_type, actor_id, actor_name, fields)
     VALUES ($1, $2, $3, $4, $5, $6, $7)`,
    [accountId, id, action, actor.type, actor.id, actor.name, fields],
  );
}

export class AuditStore {
  constructor(private readonly db: Database) {}

  /** Whether the receiver is the account's, or was until it was purged. */
  knows(accountId: string, receiverId: string): Promise<boolean> {
    return this.db.session(
      async ({ manager }) =>
        (await manager.existsBy(Receiver, { accountId, id: receiverId })) ||
        manager.existsBy(AuditEntry, { accountId, receiverId }),
    );
  }

  list(accountId: string, receiverId: string | undefined, page: PageRequest): Promise<Page<AuditEntry>> {
    return this.db.session(({ manager }) => {
      const entries = manager.createQueryBuilder(AuditEntry, 'entry');
      return readPage(entries.where({ accountId, ...(receiverId && { receiverId }) }), ['at', 'id'], page);
    });
  }
}
