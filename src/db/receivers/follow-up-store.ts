import { SERVICE } from '../../domain/audit.js';
import { PROBES_AT_MOST } from '../../domain/retry-policy.js';
import type { Announcer } from '../connection/announcer.js';
import { audit } from '../accounts/audit-store.js';
import type { Database } from '../connection/database.js';
import { tell } from './notices.js';
import type { ReceiverRef } from './receiver-store.js';
import { type RedeliveryStore, unlessRefused } from '../journal/redelivery-store.js';
import { milliseconds } from '../connection/statement.js';

const BATCH = 50;

const due = (column: string, limit = BATCH): string => `
  SELECT receiver_id FROM receiver_health WHERE ${column} <= now()
  ORDER BY ${column} LIMIT ${limit} FOR NO KEY UPDATE SKIP LOCKED`;

const RECEIVER = 'r.id, r.account_id AS "accountId"';
const WANTS_RECOVERY = 'r.auto_recover AND r.disabled_at IS NULL';

/** Taking one puts it back by a minute, after which another process takes over from one that has died. */
const TAKE_RECOVERY = `
  UPDATE receiver_health SET recover_at = clock_timestamp() + interval '1 minute' FROM receivers r
  WHERE receiver_id = (${due('recover_at', 1)}) AND r.id = receiver_id
  RETURNING ${RECEIVER}, ${WANTS_RECOVERY} AS "isWanted", recover_since::text AS since, recover_at::text AS "takenUntil"`;

/** Another spell that has ended meanwhile has set a new time, which stays. */
const SETTLE_RECOVERY = `
  UPDATE receiver_health SET recover_at = NULL, recover_since = NULL WHERE receiver_id = $1 AND recover_at = $2`;

const TAKE_PROBES = `
  UPDATE receiver_health SET probe_at = CASE
    WHEN r.disabled_at IS NULL AND failing_since > now() - ${PROBES_AT_MOST} * ${milliseconds('$1')}
    THEN now() + ${milliseconds('$1')} ELSE 'infinity' END
  FROM receivers r WHERE receiver_id = ANY (ARRAY(${due('probe_at')})) AND r.id = receiver_id
  RETURNING ${RECEIVER}, ${WANTS_RECOVERY} AND isfinite(probe_at) AS "isWanted", failing_since::text AS since`;

const TAKE_UNDELIVERED = `
  UPDATE receiver_health SET tell_undelivered_at = NULL FROM receivers r
  WHERE receiver_id = (${due('tell_undelivered_at', 1)}) AND r.id = receiver_id
  RETURNING ${RECEIVER}, r.disabled_at IS NULL AS "isWanted"`;

/** The gate opens at that time by itself. This only tidies up, and leaves the trace. */
const END_PAUSES = `
  UPDATE receivers r SET paused_at = NULL, paused_until = NULL WHERE id = ANY (ARRAY(
    SELECT id FROM receivers WHERE paused_until <= now()
    ORDER BY paused_until LIMIT ${BATCH} FOR NO KEY UPDATE SKIP LOCKED
  ))
  RETURNING ${RECEIVER}`;

interface Due extends ReceiverRef {
  isWanted: boolean;
  since: string;
}

/** What the service does for a receiver when its time comes. Each step says whether there may be more to do. */
export class FollowUpStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly redeliveries: RedeliveryStore,
    private readonly probeEveryMs: number,
  ) {}

  /** Gives a receiver that has come back what it missed. */
  async recover(): Promise<boolean> {
    const [receiver] = await this.db.query<Due & { takenUntil: string }>(TAKE_RECOVERY);
    if (!receiver) return false;
    if (receiver.isWanted)
      await this.redeliveries.recoverSpell(receiver, receiver.since).catch(unlessRefused);
    await this.db.query(SETTLE_RECOVERY, [receiver.id, receiver.takenUntil]);
    return true;
  }

  /** Tries failing receivers that no new event comes to try. */
  async probe(): Promise<boolean> {
    const receivers = await this.db.query<Due>(TAKE_PROBES, [this.probeEveryMs]);
    for (const receiver of receivers.filter(({ isWanted }) => isWanted)) {
      await this.redeliveries.probe(receiver, receiver.since).catch(unlessRefused);
    }
    return receivers.length === BATCH;
  }

  /** Tells of deliveries that failed within the hour after the last such notice. */
  async tellUndelivered(): Promise<boolean> {
    const found = await this.db.transaction(async (session) => {
      const [receiver] = await session.query<Omit<Due, 'since'>>(TAKE_UNDELIVERED);
      if (receiver?.isWanted) await tell(session, 'receiver.events_undelivered', receiver.id);
      return receiver !== undefined;
    });
    if (found) this.announcer.added();
    return found;
  }

  endPauses(): Promise<boolean> {
    return this.db.transaction(async (session) => {
      const receivers = await session.query<ReceiverRef>(END_PAUSES);
      for (const receiver of receivers) await audit(session, receiver, 'receiver.resumed', SERVICE);
      return receivers.length === BATCH;
    });
  }
}
