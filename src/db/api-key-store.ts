import { randomUUID } from 'node:crypto';
import { IsNull } from 'typeorm';
import { notFound, Problem } from '../domain/problem.js';
import type { Database } from './database.js';
import { ApiKey } from './entities.js';
import { type Page, type PageRequest, readPage } from './page.js';

export class ApiKeyStore {
  constructor(private readonly db: Database) {}

  /** Registering the same key again gives the one that stands. A revoked one is not brought back. */
  create(key: Pick<ApiKey, 'accountId' | 'keyHash' | 'name' | 'scopes'>): Promise<ApiKey> {
    const { accountId, keyHash } = key;
    return this.db.transaction(async ({ manager }) => {
      const values = { id: randomUUID(), ...key };
      await manager.createQueryBuilder().insert().into(ApiKey).values(values).orIgnore().execute();
      const stored = await manager.findOneBy(ApiKey, { accountId, keyHash, revokedAt: IsNull() });
      if (!stored)
        throw new Problem('already_exists', "This key is revoked, or another account's. Use another.");
      return stored;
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
