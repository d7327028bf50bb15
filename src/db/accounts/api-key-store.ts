import { randomUUID } from 'node:crypto';
import { IsNull } from 'typeorm';
import { PLATFORM } from '../../domain/audit.js';
import { notFound, Problem } from '../../domain/problem.js';
import type { Trail } from '../../domain/trail.js';
import { enterAccount } from './account-lock.js';
import { BatchedLookUp } from '../connection/batched-look-up.js';
import type { Database } from '../connection/database.js';
import { ApiKey } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../connection/page.js';

const FIND_USABLE = `
  SELECT key_hash AS hash, id, account_id AS "accountId", scopes FROM api_keys
  WHERE key_hash = ANY ($1) AND revoked_at IS NULL`;

type UsableKey = Pick<ApiKey, 'id' | 'accountId' | 'scopes'> & { hash: Buffer };

export class ApiKeyStore {
  private readonly usable = new BatchedLookUp((hashes) => this.db.query<UsableKey>(FIND_USABLE, [hashes]));

  constructor(
    private readonly db: Database,
    private readonly trail: Trail,
  ) {}

  /** Registering the same key again gives the one that stands. A revoked one is not brought back. */
  async create(key: Pick<ApiKey, 'accountId' | 'keyHash' | 'name' | 'scopes'>): Promise<ApiKey> {
    const { accountId, keyHash } = key;
    const created = await this.db.forAccount(accountId).transaction(async (session) => {
      const { manager } = session;
      await enterAccount(session, accountId, PLATFORM);
      const values = { id: randomUUID(), ...key };
      await manager.createQueryBuilder().insert().into(ApiKey).values(values).orIgnore().execute();
      const stored = await manager.findOneBy(ApiKey, { accountId, keyHash, revokedAt: IsNull() });
      if (!stored)
        throw new Problem('already_exists', "This key is revoked, or another account's. Use another.");
      return stored;
    });
    this.trail({ action: 'api_key.created', account_id: accountId, id: created.id });
    return created;
  }

  list(accountId: string, page: PageRequest): Promise<Page<ApiKey>> {
    return this.db.session(({ manager }) =>
      readPage(manager.createQueryBuilder(ApiKey, 'key').where({ accountId }), ['createdAt', 'id'], page),
    );
  }

  findUsable(keyHash: Buffer): Promise<UsableKey | undefined> {
    return this.usable.find(keyHash);
  }

  async revoke(accountId: string, id: string): Promise<void> {
    const { affected } = await this.db
      .forAccount(accountId)
      .transaction(({ manager }) =>
        manager.update(ApiKey, { accountId, id }, { revokedAt: () => 'coalesce(revoked_at, now())' }),
      );
    if (!affected) throw notFound('API key');
    this.trail({ action: 'api_key.revoked', account_id: accountId, id });
  }
}
