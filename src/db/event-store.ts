import { type EventBody, eventIdOf, eventOf, type RunEvent } from '../domain/event.js';
import { notFound, Problem } from '../domain/problem.js';
import type { Acceptance, Report } from '../domain/report.js';
import { DAY_MS } from '../domain/time.js';
import type { Announcer } from './announcer.js';
import type { Database, Query } from './database.js';
import { StoredEvent } from './entities.js';

/**
 * Writes events and what is owed for them in one statement, and so one commit. Events go in by id, so that
 * overlapping batches cannot deadlock, and `accepted_at` keeps their order.
 * `FOR KEY SHARE` makes a racing DELETE come wholly before or after.
 */
const INSERT_EVENTS = `
  WITH active AS MATERIALIZED (
    SELECT id, account_id, created_at, event_types, kinds FROM receivers
    WHERE account_id = ANY ($2) AND disabled_at IS NULL
    FOR KEY SHARE
  ), stored AS (
    INSERT INTO events
      (id, account_id, run_id, type, finished_at, body, whole_output, reported_by, traceparent, accepted_at,
       filtered_out, kind_filtered_out)
    SELECT e.id, e.account_id, run_id, type, finished_at, body, whole_output, $9::uuid, $10::text,
           now() + (place - 1) * interval '1 microsecond', unwanted.*
    FROM unnest($1::uuid[], $2::text[], $3::uuid[], $4::text[], $5::text[], $6::timestamptz[], $7::bytea[], $8::bytea[])
      WITH ORDINALITY e (id, account_id, run_id, type, kind, finished_at, body, whole_output, place),
    LATERAL (
      SELECT array_agg(r.id) FILTER (WHERE e.type <> ALL (r.event_types)),
             array_agg(r.id) FILTER (WHERE e.kind <> ALL (r.kinds))
      FROM active r WHERE r.account_id = e.account_id
    ) unwanted
    ORDER BY 1
    ON CONFLICT (id) DO NOTHING
    RETURNING id, account_id, run_id, type, finished_at, accepted_at, filtered_out || kind_filtered_out AS unwanted_by
  ), owed AS (
    INSERT INTO deliveries (account_id, receiver_id, event_id, event_type, run_id)
    SELECT e.account_id, r.id, e.id, e.type, e.run_id
    FROM stored e JOIN active r ON r.account_id = e.account_id
    WHERE date_trunc('second', r.created_at) <= e.finished_at AND (r.id = ANY (unwanted_by)) IS NOT TRUE
    ORDER BY e.accepted_at
    RETURNING event_id
  )
  SELECT e.id, e.type, count(owed.event_id)::integer AS deliveries, true AS ours
  FROM stored e LEFT JOIN owed ON owed.event_id = e.id
  GROUP BY e.id, e.type`;

const FIND_EARLIER = `
  SELECT id, type, coalesce(reported_by = $2, false) AS ours,
         (SELECT count(*)::integer FROM deliveries WHERE event_id = e.id AND trigger = 'event') AS deliveries
  FROM events e WHERE id = ANY ($1)`;

/** Where reports came from. */
export interface Origin {
  /** A caller that may be run again gives an id, and then gets its first answer again rather than "duplicate". */
  reportedBy?: string;
  traceparent?: string;
}

interface Known {
  id: string;
  type: string;
  deliveries: number;
  /** Whether this caller's report is the one that made the event. */
  ours: boolean;
}

/** Returns those that were new. Announce the commit. */
export function insertEvents(
  query: Query,
  events: RunEvent[],
  { reportedBy, traceparent }: Origin = {},
): Promise<Known[]> {
  const columns = ['id', 'accountId', 'runId', 'type', 'kind', 'finishedAt', 'body', 'wholeOutput'] as const;
  const arrays = columns.map((column) => events.map((event) => event[column]));
  return query<Known>(INSERT_EVENTS, [...arrays, reportedBy, traceparent]);
}

export class EventStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly retentionDays: number,
  ) {}

  /** Answers each report, in order, once all are committed. */
  async accept(reports: Report[], origin: Origin = {}): Promise<(Acceptance | Problem)[]> {
    const events = reports.map((report) => eventOf(report));
    const retainedSince = Date.now() - this.retentionDays * DAY_MS;
    const firsts = new Map<string, RunEvent>();
    for (const event of events) {
      if (event.finishedAt.getTime() >= retainedSince && !firsts.has(event.id)) firsts.set(event.id, event);
    }

    const stored = await insertEvents(this.db.query, [...firsts.values()], origin);
    if (stored.some(({ deliveries }) => deliveries > 0)) this.announcer.added();
    this.announcer.stored([...firsts.values()].map(({ accountId }) => accountId));
    const known = new Map(stored.map((row) => [row.id, row]));
    const others = events.map(({ id }) => id).filter((id) => !known.has(id));
    if (others.length > 0) {
      for (const row of await this.db.query<Known>(FIND_EARLIER, [others, origin.reportedBy]))
        known.set(row.id, row);
    }
    return events.map((event) => answer(event, known.get(event.id), firsts.get(event.id) === event));
  }

  async acceptOne(report: Report, origin?: Origin): Promise<Acceptance> {
    const [result] = (await this.accept([report], origin)) as [Acceptance | Problem];
    if (result instanceof Problem) throw result;
    return result;
  }

  async getBody(accountId: string, id: string): Promise<Buffer> {
    const event = await this.db.session(({ manager }) =>
      manager.findOne(StoredEvent, { where: { accountId, id }, select: { body: true } }),
    );
    if (!event) throw notFound('event');
    return event.body;
  }

  /** How large a run's whole output is, without reading it. */
  async outputBytes(accountId: string, runId: string): Promise<number> {
    const sql = 'SELECT length(whole_output) AS bytes FROM events WHERE id = $1';
    return (await this.db.query<{ bytes: number | null }>(sql, [eventIdOf(accountId, runId)]))[0]?.bytes ?? 0;
  }

  /** The run as it was reported, with the whole output. */
  async getRun(accountId: string, runId: string): Promise<EventBody> {
    const event = await this.db.session(({ manager }) =>
      manager.findOneBy(StoredEvent, { accountId, id: eventIdOf(accountId, runId) }),
    );
    if (!event) throw notFound('run');
    const body = JSON.parse(event.body.toString()) as EventBody;
    return { ...body, data: { ...body.data, output: event.wholeOutput?.toString() ?? body.data.output } };
  }
}

function answer(event: RunEvent, known: Known | undefined, isFirst: boolean): Acceptance | Problem {
  if (!known) return { event_id: event.id, deliveries: 0, duplicate: false };
  if (known.type !== event.type) {
    return new Problem(
      'status_conflict',
      `This run has already made an ${known.type} event. A run ends once: report a new run under a new run_id.`,
    );
  }
  const duplicate = !(known.ours && isFirst);
  return { event_id: event.id, deliveries: duplicate ? 0 : known.deliveries, duplicate };
}
