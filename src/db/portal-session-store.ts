import type { Database } from './database.js';

/** The links to the settings page. Like API keys, their tokens are stored only as hashes. */
export class PortalSessionStore {
  constructor(private readonly db: Database) {}

  /** Returns when it expires. */
  async open(accountId: string, tokenHash: Buffer): Promise<Date> {
    const [{ expires_at }] = (await this.db.query(
      `INSERT INTO portal_sessions VALUES ($1, $2, now() + interval '1 hour') RETURNING expires_at`,
      [tokenHash, accountId],
    )) as [{ expires_at: Date }];
    return expires_at;
  }

  async accountOf(tokenHash: Buffer): Promise<string | undefined> {
    const [session] = await this.db.query<{ account_id: string }>(
      'SELECT account_id FROM portal_sessions WHERE token_hash = $1 AND expires_at > now()',
      [tokenHash],
    );
    return session?.account_id;
  }
}
