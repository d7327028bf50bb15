import type { Announcer } from './announcer.js';
import type { Database, Session } from './database.js';

export interface StoredReply {
  key: string;
  /** For erasing. Null on the routes that name no one account. */
  accountId: string | null;
  sealedReply: string;
}

const STORE = `
  INSERT INTO stored_replies (key, account_id, sealed_reply, expires_at) VALUES ($1, $2, $3, now() + interval '1 hour')
  ON CONFLICT (key) DO UPDATE SET sealed_reply = excluded.sealed_reply, expires_at = excluded.expires_at
  WHERE stored_replies.expires_at <= now()
  RETURNING 1`;

async function store(
  { query }: Pick<Session, 'query'>,
  { key, accountId, sealedReply }: StoredReply,
): Promise<void> {
  const stored = await query(STORE, [key, accountId, sealedReply]);
  if (stored.length === 0) throw new Error('Another request has stored its reply under this key');
}

/** The first reply to each `Idempotency-Key`, for an hour. Storing a second one throws. */
export class ReplyStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  async find(key: string): Promise<string | undefined> {
    const sql = 'SELECT sealed_reply FROM stored_replies WHERE key = $1 AND expires_at > now()';
    return (await this.db.query<{ sealed_reply: string }>(sql, [key]))[0]?.sealed_reply;
  }

  /** The transactions of `work` are committed with its reply, or not at all. */
  async storeWith<T>(work: () => Promise<T>, replyOf: (result: T) => StoredReply): Promise<T> {
    const result = await this.db.asOneTransaction(async () => {
      const made = await work();
      await this.db.transaction((session) => store(session, replyOf(made)));
      return made;
    });
    // What `work` announced was not committed yet.
    this.announcer.added();
    return result;
  }

  /** For work that is too long for one transaction, and safe to repeat. */
  async storeAfter<T>(work: () => Promise<T>, replyOf: (result: T) => StoredReply): Promise<T> {
    const result = await work();
    await store(this.db, replyOf(result));
    return result;
  }
}
