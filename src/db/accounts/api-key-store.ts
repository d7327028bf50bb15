import { randomUUID } from 'node:crypto';
import { IsNull } from 'typeorm';
import type { Actor } from '../../domain/audit.js';
import { notFound, Problem } from '../../domain/problem.js';
import { record } from '../audit/record.js';
import { enterAccount } from './account-lock.js';
import { BatchedLookUp } from '../batching/batched-look-up.js';
import type { Database } from '../connection/database.js';
import { ApiKey } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../paging.js';

const FIND_USABLE = `
  SELECT key_hash AS hash, id, account_id AS "accountId", scopes FROM api_keys
  WHERE key_hash = ANY ($1) AND revoked_at IS NULL`;

type UsableKey = Pick<ApiKey, 'id' | 'accountId' | 'scopes'> & { hash: Buffer };

export class ApiKeyStore {
  private readonly usable = new BatchedLookUp((hashes) => this.db.query<UsableKey>(FIND_USABLE, [hashes]));

  constructor(private readonly db: Database) {}

  /** Registering the same key again returns the stored key. A revoked key cannot be registered again. */
  create(key: Pick<ApiKey, 'accountId' | 'keyHash' | 'name' | 'scopes'>, actor: Actor): Promise<ApiKey> {
    const { accountId, keyHash } = key;
    return this.db.forAccount(accountId).transaction(async (session) => {
      const { manager } = session;
      await enterAccount(session, accountId, actor);
      const id = randomUUID();
      await manager
        .createQueryBuilder()
        .insert()
        .into(ApiKey)
        .values({ id, ...key })
        .orIgnore()
        .execute();
      const stored = await manager.findOneBy(ApiKey, { accountId, keyHash, revokedAt: IsNull() });
      if (!stored)
        throw new Problem('already_exists', "This key is revoked, or another account's. Use another.");
      if (stored.id === id)
        await record(session, actor, { action: 'api_key.created', accountId, subjectId: id });
      return stored;
    });
  }

  list(accountId: string, page: PageRequest): Promise<Page<ApiKey>> {
    return this.db.session(({ manager }) =>
      readPage(manager.createQueryBuilder(ApiKey, 'key').where({ accountId }), ['createdAt', 'id'], page),
    );
  }

  findUsable(keyHash: Buffer): Promise<UsableKey | undefined> {
    return this.usable.find(keyHash);
  }

  revoke(accountId: string, id: string, actor: Actor): Promise<void> {
    return this.db.forAccount(accountId).transaction(async (session) => {
      const { manager } = session;
      const { affected } = await manager.update(
        ApiKey,
        { accountId, id, revokedAt: IsNull() },
        { revokedAt: () => 'now()' },
      );
      if (affected) await record(session, actor, { action: 'api_key.revoked', accountId, subjectId: id });
      else if (!(await manager.existsBy(ApiKey, { accountId, id }))) throw notFound('API key');
    });
  }
}
