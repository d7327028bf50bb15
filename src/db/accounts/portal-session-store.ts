import { linkIdOf, PLATFORM } from '../../domain/audit.js';
import type { Trail } from '../../domain/trail.js';
import { enterAccount } from './account-lock.js';
import { BatchedLookUp } from '../connection/batched-look-up.js';
import type { Database } from '../connection/database.js';

export interface PortalSession {
  hash: Buffer;
  accountId: string;
  expiresAt: Date;
  actorName: string | null;
}

const SESSION =
  'token_hash AS hash, account_id AS "accountId", expires_at AS "expiresAt", actor_name AS "actorName"';
const FIND_CURRENT = `SELECT ${SESSION} FROM portal_sessions WHERE token_hash = ANY ($1) AND expires_at > now()`;

/** The links to the settings page. Like API keys, their tokens are stored only as hashes. */
export class PortalSessionStore {
  private readonly current = new BatchedLookUp((hashes) =>
    this.db.query<PortalSession>(FIND_CURRENT, [hashes]),
  );

  constructor(
    private readonly db: Database,
    private readonly trail: Trail,
  ) {}

  async open(
    accountId: string,
    tokenHash: Buffer,
    seconds: number,
    actorName?: string | null,
  ): Promise<PortalSession> {
    const sql = `INSERT INTO portal_sessions VALUES ($1, $2, now() + $3 * interval '1 second', $4) RETURNING ${SESSION}`;
    const [opened] = await this.db.forAccount(accountId).transaction(async (session) => {
      await enterAccount(session, accountId, PLATFORM);
      return session.query(sql, [tokenHash, accountId, seconds, actorName]);
    });
    this.trail({ action: 'link.created', account_id: accountId, id: linkIdOf(tokenHash) });
    return opened as PortalSession;
  }

  async endAll(accountId: string): Promise<void> {
    await this.db
      .forAccount(accountId)
      .query('DELETE FROM portal_sessions WHERE account_id = $1', [accountId]);
    this.trail({ action: 'links.ended', account_id: accountId });
  }

  find(tokenHash: Buffer): Promise<PortalSession | undefined> {
    return this.current.find(tokenHash);
  }
}
