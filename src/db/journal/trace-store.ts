import { In } from 'typeorm';
import { PLATFORM_ACCOUNT } from '../../domain/account.js';
import type { SkipReason } from '../../domain/fate.js';
import type { Database, Session } from '../connection/database.js';
import { Delivery, StoredEvent } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../paging.js';
import { isHeld, isPaused } from '../queue/facts.js';
import { readFates, type ReceiverFate } from './fates.js';

/** Lists each receiver that has a delivery of the event, or a reason why it has none. */
const FIND_EVENTS = `
  SELECT e.id AS "eventId", e.account_id AS "accountId", e.run_id AS "runId", e.accepted_at AS "acceptedAt",
    nullif(e.type, '') AS type, e.body IS NULL AS "isErased", (
    SELECT coalesce(json_agg(json_build_object(
      'id', id, 'host', url_host(origin), 'skippedFor', CASE WHEN NOT has_delivery THEN reason END,
      'isDisabled', disabled_at IS NOT NULL, 'isPaused', ${isPaused('r')}, 'isHeld', ${isHeld('r')}
    ) ORDER BY created_at), '[]')
    FROM (
      SELECT r.*, EXISTS (SELECT FROM deliveries WHERE event_id = e.id AND receiver_id = r.id) AS has_delivery, CASE
        WHEN NOT coalesce((SELECT NOT is_test FROM feed WHERE event_id = e.id), false) THEN NULL
        WHEN r.id = ANY (e.refused_by_type) THEN 'event_type_filtered'
        WHEN r.id = ANY (e.refused_by_kind) THEN 'kind_filtered'
        WHEN r.id = ANY (e.refused_by_filter) THEN 'filter'
        WHEN r.disabled_at <= e.accepted_at THEN 'disabled'
        WHEN date_trunc('second', r.created_at) > e.finished_at OR r.created_at > e.accepted_at
          THEN 'connected_after_run' END AS reason
      FROM receivers r WHERE r.account_id = e.account_id
    ) r WHERE has_delivery OR reason IS NOT NULL
  ) AS receivers
  FROM unnest($1::uuid[]) WITH ORDINALITY wanted (id, place) JOIN events e USING (id) ORDER BY place`;

/** Leaves out tests, notices and events of declared types. */
const IS_RUN = `event.accountId <> '${PLATFORM_ACCOUNT}' AND event.runId IS NOT NULL
  AND (SELECT bool_or(is_test) FROM deliveries WHERE event_id = event.id) IS NOT TRUE`;

export interface TracedReceiver {
  id: string;
  host: string;
  isDisabled: boolean;
  isPaused: boolean;
  isHeld: boolean;
  /** Exactly one of these two is set. */
  skippedFor: SkipReason | null;
  fate?: ReceiverFate;
}

/** What became of one account's report of a run. */
export interface RunTrace {
  accountId: string;
  eventId: string;
  runId: string | null;
  type: string | null;
  isErased: boolean;
  acceptedAt: Date;
  receivers: TracedReceiver[];
  deliveries: Delivery[];
}

export interface RunFilter {
  /** Finds an event of any type, not only a run's. */
  eventId?: string;
  accountId?: string;
  /** Bounds on the time when the report was accepted. */
  since?: Date;
  until?: Date;
}

/** An operator's reads of runs, across accounts. */
export class TraceStore {
  constructor(private readonly db: Database) {}

  traceRun(runId: string): Promise<RunTrace[]> {
    return this.db.session(async (session) => {
      const sql = 'SELECT id FROM events WHERE run_id = $1 AND account_id <> $2 ORDER BY accepted_at';
      return traces(session, await session.query(sql, [runId, PLATFORM_ACCOUNT]));
    });
  }

  listRuns({ eventId, accountId, since, until }: RunFilter, request: PageRequest): Promise<Page<RunTrace>> {
    return this.db.session(async (session) => {
      const events = session.manager
        .createQueryBuilder(StoredEvent, 'event')
        .select(['event.id', 'event.acceptedAt'])
        .where(eventId ? { id: eventId } : IS_RUN);
      if (accountId) events.andWhere({ accountId });
      if (since) events.andWhere('event.acceptedAt >= :since', { since });
      if (until) events.andWhere('event.acceptedAt < :until', { until });
      const page = await readPage(events, ['acceptedAt', 'id'], request);
      return { ...page, items: await traces(session, page.items) };
    });
  }
}

async function traces({ manager, query }: Session, wanted: { id: string }[]): Promise<RunTrace[]> {
  const ids = wanted.map(({ id }) => id);
  const events = await query<Omit<RunTrace, 'deliveries'>>(FIND_EVENTS, [ids]);
  const deliveries = await manager.find(Delivery, { where: { eventId: In(ids) }, order: { seq: 'ASC' } });
  const fates = new Map(
    (await readFates(query, ids)).map((fate) => [fate.entry.eventId + fate.entry.receiverId, fate]),
  );
  return events.map((event) => ({
    ...event,
    receivers: event.receivers.map((receiver) => ({
      ...receiver,
      fate: fates.get(event.eventId + receiver.id),
    })),
    deliveries: deliveries.filter(({ eventId }) => eventId === event.eventId),
  }));
}
