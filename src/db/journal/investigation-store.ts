import { In, IsNull } from 'typeorm';
import { PLATFORM_ACCOUNT } from '../../domain/account.js';
import type { Database, Session } from '../connection/database.js';
import { Delivery, Receiver, StoredEvent } from '../entities.js';
import { type Page, type PageRequest, readPage } from '../connection/page.js';
import { isPaused } from '../queue/facts.js';

export const SKIP_REASONS = [
  'disabled',
  'connected_after_run',
  'event_type_filtered',
  'kind_filtered',
] as const;

const FIND_EVENTS = `
  SELECT e.id AS "eventId", e.account_id AS "accountId", e.run_id AS "runId", e.accepted_at AS "acceptedAt",
    nullif(e.type, '') AS type, e.body IS NULL AS "isErased", (
    SELECT coalesce(json_agg(json_build_object('receiverId', id, 'reason', reason) ORDER BY created_at), '[]')
    FROM (
      SELECT r.id, r.created_at, CASE
        WHEN r.id = ANY (e.type_filtered_out) THEN 'event_type_filtered'
        WHEN r.id = ANY (e.kind_filtered_out) THEN 'kind_filtered'
        WHEN r.disabled_at <= e.accepted_at THEN 'disabled'
        WHEN date_trunc('second', r.created_at) > e.finished_at OR r.created_at > e.accepted_at
          THEN 'connected_after_run' END AS reason
      FROM receivers r
      WHERE r.account_id = e.account_id
        AND NOT EXISTS (SELECT FROM deliveries WHERE event_id = e.id AND receiver_id = r.id AND trigger = 'event')
    ) passed_over WHERE reason IS NOT NULL
  ) AS skipped
  FROM unnest($1::uuid[]) WITH ORDINALITY wanted (id, place) JOIN events e USING (id) ORDER BY place`;

const IS_FAILING = '(SELECT failing_since IS NOT NULL FROM receiver_health WHERE receiver_id = receiver.id)';

/** What became of one account's report of a run. */
export interface RunTrace {
  accountId: string;
  eventId: string;
  runId: string | null;
  type: string | null;
  isErased: boolean;
  acceptedAt: Date;
  deliveries: Delivery[];
  skipped: { receiverId: string; reason: (typeof SKIP_REASONS)[number] }[];
}

export interface RunFilter {
  accountId?: string;
  /** Of a report's acceptance. */
  since?: Date;
  until?: Date;
}

export interface ReceiverFilter {
  accountId?: string;
  /** With its subdomains. */
  host?: string;
  failing?: boolean;
  paused?: boolean;
}

/** An operator's reads, across accounts. */
export class InvestigationStore {
  constructor(private readonly db: Database) {}

  traceRun(runId: string): Promise<RunTrace[]> {
    return this.db.session(async (session) => {
      const sql = 'SELECT id FROM events WHERE run_id = $1 AND account_id <> $2 ORDER BY accepted_at';
      return traces(session, await session.query(sql, [runId, PLATFORM_ACCOUNT]));
    });
  }

  /** Tests, notices and declared types are no runs. */
  listRuns({ accountId, since, until }: RunFilter, request: PageRequest): Promise<Page<RunTrace>> {
    return this.db.session(async (session) => {
      const events = session.manager
        .createQueryBuilder(StoredEvent, 'event')
        .select(['event.id', 'event.acceptedAt'])
        .where('event.accountId <> :platform AND event.runId IS NOT NULL', { platform: PLATFORM_ACCOUNT })
        .andWhere('(SELECT bool_or(is_test) FROM deliveries WHERE event_id = event.id) IS NOT TRUE');
      if (accountId) events.andWhere({ accountId });
      if (since) events.andWhere('event.acceptedAt >= :since', { since });
      if (until) events.andWhere('event.acceptedAt < :until', { until });
      const page = await readPage(events, ['acceptedAt', 'id'], request);
      return { ...page, items: await traces(session, page.items) };
    });
  }

  listReceivers(
    { accountId, host, failing, paused }: ReceiverFilter,
    page: PageRequest,
  ): Promise<Page<Receiver>> {
    return this.db.session(({ manager }) => {
      const receivers = manager
        .createQueryBuilder(Receiver, 'receiver')
        .where({ disabledAt: IsNull(), ...(accountId && { accountId }) });
      if (host)
        receivers.andWhere(`right('.' || url_host(receiver.url), length(:end)) = :end`, { end: `.${host}` });
      if (failing !== undefined) receivers.andWhere(`${IS_FAILING} = :failing`, { failing });
      if (paused !== undefined) receivers.andWhere(`${isPaused('receiver')} = :paused`, { paused });
      return readPage(receivers, ['createdAt', 'id'], page);
    });
  }
}

async function traces({ manager, query }: Session, wanted: { id: string }[]): Promise<RunTrace[]> {
  const ids = wanted.map(({ id }) => id);
  const events = await query<Omit<RunTrace, 'deliveries'>>(FIND_EVENTS, [ids]);
  const deliveries = await manager.find(Delivery, { where: { eventId: In(ids) }, order: { seq: 'ASC' } });
  return events.map((event) => ({
    ...event,
    deliveries: deliveries.filter(({ eventId }) => eventId === event.eventId),
  }));
}
