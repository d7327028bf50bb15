import { In, LessThan, MoreThanOrEqual } from 'typeorm';
import { ACCOUNT_ACTIONS, type AuditAction } from '../../domain/audit.js';
import type { Database } from '../connection/database.js';
import { type Page, type PageRequest, readPage } from '../paging.js';
import { AuditEntry, Receiver } from '../entities.js';

export interface AuditFilter {
  accountId?: string;
  action?: AuditAction;
  since?: Date;
  until?: Date;
}

/** Reads the audit log, newest first. */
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

  /** What the account itself may see. */
  list(accountId: string, receiverId: string | undefined, page: PageRequest): Promise<Page<AuditEntry>> {
    return this.read([{ accountId, action: In(ACCOUNT_ACTIONS) }, receiverId && { receiverId }], page);
  }

  listAll({ accountId, action, since, until }: AuditFilter, page: PageRequest): Promise<Page<AuditEntry>> {
    const period = [since && { at: MoreThanOrEqual(since) }, until && { at: LessThan(until) }];
    return this.read([accountId && { accountId }, action && { action }, ...period], page);
  }

  private read(conditions: (object | '' | undefined)[], page: PageRequest): Promise<Page<AuditEntry>> {
    return this.db.session(({ manager }) => {
      const entries = manager.createQueryBuilder(AuditEntry, 'entry');
      for (const condition of conditions) if (condition) entries.andWhere(condition);
      return readPage(entries, ['at', 'id'], page);
    });
  }
}
