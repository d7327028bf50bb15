import { type Actor, linkIdOf } from '../../domain/audit.js';
import { record } from '../audit/record.js';
import { enterAccount } from './account-lock.js';
import { BatchedLookUp } from '../batching/batched-look-up.js';
import type { Database } from '../connection/database.js';

export interface PortalSession {
  hash: Buffer;
  accountId: string;
  expiresAt: Date;
  actorName: string | null;
}

interface NewSession {
  accountId: string;
  hash: Buffer;
  seconds: number;
  actorName?: string | null;
}

const SESSION =
  'token_hash AS hash, account_id AS "accountId", expires_at AS "expiresAt", actor_name AS "actorName"';
const FIND_CURRENT = `SELECT ${SESSION} FROM portal_sessions WHERE token_hash = ANY ($1) AND expires_at > now()`;

/** The links to the settings page. Like API keys, their tokens are stored only as hashes. */
export class PortalSessionStore {
  private readonly current = new BatchedLookUp((hashes) =>
    this.db.query<PortalSession>(FIND_CURRENT, [hashes]),
  );

  constructor(private readonly db: Database) {}

  open({ accountId, hash, seconds, actorName }: NewSession, actor: Actor): Promise<PortalSession> {
    const sql = `INSERT INTO portal_sessions VALUES ($1, $2, now() + $3 * interval '1 second', $4) RETURNING ${SESSION}`;
    return this.db.forAccount(accountId).transaction(async (session) => {
      await enterAccount(session, accountId, actor);
      await record(session, actor, { action: 'link.created', accountId, subjectId: linkIdOf(hash) });
      return (await session.query(sql, [hash, accountId, seconds, actorName]))[0] as PortalSession;
    });
  }

  endAll(accountId: string, actor: Actor): Promise<void> {
    const sql = 'DELETE FROM portal_sessions WHERE account_id = $1 AND expires_at > now() RETURNING 1';
    return this.db.forAccount(accountId).transaction(async (session) => {
      const ended = await session.query(sql, [accountId]);
      if (ended.length > 0)
        await record(session, actor, { action: 'links.ended', accountId, subjectId: null });
    });
  }

  find(tokenHash: Buffer): Promise<PortalSession | undefined> {
    return this.current.find(tokenHash);
  }
}
