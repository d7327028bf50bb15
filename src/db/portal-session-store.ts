import { BatchedLookUp } from './batched-look-up.js';
import type { Database } from './database.js';

export interface PortalSession {
  hash: Buffer;
  accountId: string;
  expiresAt: Date;
}

const SESSION = 'token_hash AS hash, account_id AS "accountId", expires_at AS "expiresAt"';
const FIND_CURRENT = `SELECT ${SESSION} FROM portal_sessions WHERE token_hash = ANY ($1) AND expires_at > now()`;

/** The links to the settings page. Like API keys, their tokens are stored only as hashes. */
export class PortalSessionStore {
  private readonly current = new BatchedLookUp((hashes) =>
    this.db.query<PortalSession>(FIND_CURRENT, [hashes]),
  );

  constructor(private readonly db: Database) {}

  async open(accountId: string, tokenHash: Buffer, seconds: number): Promise<PortalSession> {
    const sql = `INSERT INTO portal_sessions VALUES ($1, $2, now() + $3 * interval '1 second') RETURNING ${SESSION}`;
    const [session] = await this.db.transaction(({ query }) => query(sql, [tokenHash, accountId, seconds]));
    return session as PortalSession;
  }

  find(tokenHash: Buffer): Promise<PortalSession | undefined> {
    return this.current.find(tokenHash);
  }
}
