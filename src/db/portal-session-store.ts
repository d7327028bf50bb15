import type { Database } from './database.js';

export interface PortalSession {
  accountId: string;
  expiresAt: Date;
}

const SESSION = 'account_id AS "accountId", expires_at AS "expiresAt"';

/** The links to the settings page. Like API keys, their tokens are stored only as hashes. */
export class PortalSessionStore {
  constructor(private readonly db: Database) {}

  async open(accountId: string, tokenHash: Buffer, seconds: number): Promise<PortalSession> {
    const sql = `INSERT INTO portal_sessions VALUES ($1, $2, now() + $3 * interval '1 second') RETURNING ${SESSION}`;
    const [session] = await this.db.transaction(({ query }) => query(sql, [tokenHash, accountId, seconds]));
    return session as PortalSession;
  }

  async find(tokenHash: Buffer): Promise<PortalSession | undefined> {
    const sql = `SELECT ${SESSION} FROM portal_sessions WHERE token_hash = $1 AND expires_at > now()`;
    return (await this.db.query<PortalSession>(sql, [tokenHash]))[0];
  }
}
