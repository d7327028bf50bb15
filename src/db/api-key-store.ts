import { randomUUID } from 'node:crypto';
import { IsNull } from 'typeorm';
import { notFound } from '../domain/problem.js';
import type { Database } from './database.js';
import { ApiKey } from './entities.js';
import { type Page, type PageRequest, readPage } from './page.js';

export class ApiKeyStore {
  constructor(private readonly db: Database) {}

  create(key: Pick<ApiKey, 'accountId' | 'keyHash' | 'name' | 'scopes'>): Promise<ApiKey> {
    return this.db.session(async ({ manager }) => {
      const id = randomUUID();
      await manager.insert(ApiKey, { id, ...key });
      return manager.findOneByOrFail(ApiKey, { id });
    });
  }

  list(accountId: string, page: PageRequest): Promise<Page<ApiKey>> {
    return this.db.session(({ manager }) =>
      readPage(manager.createQueryBuilder(ApiKey, 'key').where({ accountId }), ['createdAt', 'id'], page),
    );
  }

  /** Asked on every request and never cached, so that revoking takes effect at once. */
  findUsable(keyHash: Buffer): Promise<ApiKey | null> {
    return this.db.session(({ manager }) => manager.findOneBy(ApiKey, { keyHash, revokedAt: IsNull() }));
  }

  async revoke(accountId: string, id: string): Promise<void> {
    const { affected } = await this.db.session(({ manager }) =>
      manager.update(ApiKey, { accountId, id }, { revokedAt: () => 'coalesce(revoked_at, now())' }),
    );
    if (!affected) throw notFound('API key');
  }
}
