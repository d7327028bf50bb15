import type { RunEvent } from '../domain/event.js';
import { notFound, Problem } from '../domain/problem.js';
import type { Announcer } from './announcer.js';
import type { Database, Session } from './database.js';
import { Delivery, type Receiver } from './entities.js';
import { JOURNAL_START, type JournalPlace } from './page.js';
import { lockActive } from './receiver-store.js';

/** Each batch is a transaction of its own, so that a large recovery holds no lock or connection for long. */
const BATCH = 500;

const COLUMNS = 'account_id, receiver_id, event_id, event_type, run_id, trigger, is_test, redelivery_of';

const INSERT_TEST = `
  WITH event AS (
    INSERT INTO events (id, account_id, run_id, type, body, finished_at) VALUES ($2, $3, $4, $5, $6, now())
  )
  INSERT INTO deliveries (${COLUMNS}) VALUES ($3, $1, $2, $5, $4, 'test', true, NULL)
  RETURNING id`;

/**
 * Repeats the deliveries `d` that `source` names, to receiver $1. Locking the event keeps the purge off it, and
 * the unique index refuses a second pending delivery.
 */
const insertRepeats = (source: string): string => `
  INSERT INTO deliveries (${COLUMNS})
  SELECT d.account_id, $1, d.event_id, d.event_type, d.run_id, 'manual', d.is_test, d.id
  FROM (${source}) d, LATERAL (SELECT FROM events WHERE id = d.event_id FOR KEY SHARE) event
  ON CONFLICT (event_id, receiver_id) WHERE status = 'pending' DO NOTHING
  RETURNING id`;

const REDELIVER = insertRepeats('SELECT * FROM deliveries WHERE id = $2');

/** Walks receiver $2's deliveries of status $3 in journal order, from the place ($4, $5). */
const RECOVER_BATCH = `
  WITH batch AS MATERIALIZED (
    SELECT * FROM deliveries WHERE receiver_id = $2 AND status = $3 AND (created_at, seq) > ($4, $5)
    ORDER BY created_at, seq LIMIT ${BATCH}
  ), repeats AS (${insertRepeats(`
    SELECT * FROM batch
    WHERE changed_at >= $6 AND changed_at < $7 AND event_type = ANY ($8) AND NOT is_test AND NOT (
      SELECT bool_or(receiver_id IN ($1, $2) AND status IN ('pending', 'succeeded') OR receiver_id = $2 AND seq > batch.seq)
      FROM deliveries WHERE event_id = batch.event_id
    )`)}
  )
  SELECT created_at::text AS "createdAt", seq, (SELECT count(*)::integer FROM repeats) AS made
  FROM batch ORDER BY batch.created_at DESC, seq DESC LIMIT 1`;

export interface Recovery {
  from: Receiver;
  since?: Date;
  until?: Date;
}

/** The deliveries that a customer asks for. They join the queue like any others. */
export class RedeliveryStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
  ) {}

  sendTest(to: Receiver, { id, accountId, runId, type, body }: RunEvent): Promise<Delivery> {
    return this.adding(to, async ({ query, manager }) => {
      const [made] = await query<{ id: string }>(INSERT_TEST, [to.id, id, accountId, runId, type, body]);
      return manager.findOneByOrFail(Delivery, { id: made?.id });
    });
  }

  redeliver(to: Receiver, deliveryId: string): Promise<Delivery> {
    return this.adding(to, async ({ query, manager }) => {
      if (!(await manager.existsBy(Delivery, { id: deliveryId, receiverId: to.id })))
        throw notFound('delivery');
      const [made] = await query<{ id: string }>(REDELIVER, [to.id, deliveryId]);
      if (!made)
        throw new Problem('delivery_pending', 'A delivery of this event is pending. Wait for it to end.');
      return manager.findOneByOrFail(Delivery, { id: made.id });
    });
  }

  /**
   * Repeats each event whose latest delivery to `from` failed or was cancelled, unless either receiver has it or is
   * about to. Returns how many. What fails after this call began is left for the next.
   */
  async recover(to: Receiver, { from, since, until }: Recovery): Promise<number> {
    const [range] = await this.db.query<{ since: string; until: string }>(
      `SELECT coalesce($1::timestamptz, '-infinity')::text AS since, least($2, now())::text AS until`,
      [since, until],
    );
    let total = 0;
    for (const status of ['failed', 'cancelled']) {
      let place: JournalPlace | undefined = JOURNAL_START;
      while (place) {
        const values: unknown[] = [
          to.id,
          from.id,
          status,
          place.createdAt,
          place.seq,
          range?.since,
          range?.until,
          to.eventTypes,
        ];
        const [last] = await this.adding(to, ({ query }) =>
          query<JournalPlace & { made: number }>(RECOVER_BATCH, values),
        );
        total += last?.made ?? 0;
        place = last;
      }
    }
    return total;
  }

  /** One at a time for a receiver, so that each sees what the last one added, and never after its DELETE. */
  private async adding<T>(to: Receiver, work: (session: Session) => Promise<T>): Promise<T> {
    const added = await this.db.transaction(async (session) => {
      await lockActive(session, to);
      return work(session);
    });
    this.announcer.added();
    return added;
  }
}
