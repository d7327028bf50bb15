import { type EventBody, eventIdOf, eventOf, type RunEvent } from '../../domain/event.js';
import { accountErased, invalid, notFound, Problem } from '../../domain/problem.js';
import type { Acceptance, Report } from '../../domain/report.js';
import { DAY_MS } from '../../domain/time.js';
import { shareAccounts } from '../accounts/account-lock.js';
import type { Announcer } from '../connection/announcer.js';
import { Batcher } from '../connection/batcher.js';
import type { Database } from '../connection/database.js';
import { StoredEvent } from '../entities.js';
import { owedTo } from '../receivers/owed-runs.js';
import type { Bound } from '../connection/statement.js';

/** The ids of those events that an erased account had, or whose runs finished before its erasure ended. */
const findErased = (ids: string, accountIds: string, finishedAt: string): string => `
  WITH erasure AS MATERIALIZED (
    SELECT account_id, coalesce(
      (SELECT 'infinity'::timestamptz FROM erasures WHERE account_id = named.account_id),
      (SELECT erased_at FROM tombstones WHERE hash = sha256(convert_to(account_id, 'UTF8')))
    ) AS ends_at
    FROM (SELECT DISTINCT unnest(${accountIds}::text[]) AS account_id) named
  )
  SELECT id FROM erasure
  JOIN unnest(${ids}::uuid[], ${accountIds}, ${finishedAt}::timestamptz[]) e (id, account_id, finished_at) USING (account_id)
  WHERE ends_at IS NOT NULL AND (finished_at < ends_at OR (SELECT true FROM tombstones WHERE hash = sha256(uuid_send(id))))`;

/**
 * Writes events and what is owed for them in one statement, and so one commit. Events go in by id, so that
 * overlapping batches cannot deadlock, and `accepted_at` keeps their order. `FOR KEY SHARE` makes a racing DELETE come
 * wholly before or after. A disabled receiver's entry is cancelled from the start, and so can be taken over.
 */
const INSERT_EVENTS = `
  WITH erased AS MATERIALIZED (${findErased('$1', '$2', '$6')}
  ), receiver AS MATERIALIZED (
    SELECT id, account_id, event_types, kinds, disabled_at IS NULL AS is_active, ${owedTo('receivers')} AS owed
    FROM receivers
    WHERE account_id = ANY ($2) AND coalesce(disabled_at, 'infinity') >= (SELECT min(at) FROM unnest($6) at)
    FOR KEY SHARE
  ), stored AS (
    INSERT INTO events
      (id, account_id, run_id, type, finished_at, body, whole_output, reported_by, traceparent, accepted_at,
       filtered_out, kind_filtered_out)
    SELECT e.id, e.account_id, run_id, type, finished_at, body, whole_output, reported_by, traceparent,
           now() + (place - 1) * interval '1 microsecond', unwanted.*
    FROM unnest($1, $2, $3::uuid[], $4::text[], $5::text[], $6, $7::bytea[], $8::bytea[], $9::uuid[], $10::text[])
      WITH ORDINALITY e (id, account_id, run_id, type, kind, finished_at, body, whole_output, reported_by, traceparent, place),
    LATERAL (
      SELECT array_agg(r.id) FILTER (WHERE e.type <> ALL (r.event_types)),
             array_agg(r.id) FILTER (WHERE e.kind <> ALL (r.kinds))
      FROM receiver r WHERE r.account_id = e.account_id AND (is_active OR owed @> finished_at)
    ) unwanted
    WHERE e.id NOT IN (TABLE erased)
    ORDER BY 1
    ON CONFLICT (id) DO NOTHING
    RETURNING id, account_id, run_id, type, finished_at, accepted_at, filtered_out || kind_filtered_out AS unwanted_by
  ), entries AS (
    INSERT INTO deliveries (account_id, receiver_id, event_id, event_type, run_id, status, queued, next_attempt_at)
    SELECT e.account_id, r.id, e.id, e.type, e.run_id,
           CASE WHEN is_active THEN 'pending' ELSE 'cancelled' END, is_active, CASE WHEN is_active THEN now() END
    FROM stored e JOIN receiver r ON r.account_id = e.account_id
    WHERE r.owed @> e.finished_at AND (r.id = ANY (unwanted_by)) IS NOT TRUE
    ORDER BY e.accepted_at
    RETURNING event_id, status
  )
  SELECT e.id, e.type, count(entries.event_id)::integer AS deliveries, true AS "isNew"
  FROM stored e LEFT JOIN entries ON entries.event_id = e.id AND status = 'pending'
  GROUP BY e.id, e.type
  UNION ALL
  SELECT id, NULL, 0, false FROM erased`;

/** An entry that was cancelled from the start was never a delivery. */
const FIND_EARLIER = `
  SELECT id, type, reported_by AS "reportedBy", false AS "isNew", (
    SELECT count(*)::integer FROM deliveries
    WHERE event_id = e.id AND trigger = 'event' AND NOT (status = 'cancelled' AND changed_at = created_at)
  ) AS deliveries
  FROM events e WHERE id = ANY ($1)`;

/** Where reports came from. */
export interface Origin {
  /** A caller that may be run again gives an id, and then gets its first answer again rather than "duplicate". */
  reportedBy?: string;
  traceparent?: string;
}

interface Known {
  id: string;
  /** Null if its account was erased. */
  type: string | null;
  deliveries: number;
  isNew: boolean;
  reportedBy?: string | null;
}

type Arrival = RunEvent & Origin;

/** Returns those that were new, and those of erased accounts. Announce the commit. */
export function insertEvents(events: Arrival[]): Bound {
  const columns = [
    'id',
    'accountId',
    'runId',
    'type',
    'kind',
    'finishedAt',
    'body',
    'wholeOutput',
    'reportedBy',
    'traceparent',
  ] as const;
  return [INSERT_EVENTS, columns.map((column) => events.map((event) => event[column]))];
}

export class EventStore {
  private readonly singles = new Batcher((events: Arrival[]) => this.acceptAll(events));

  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly retentionDays: number,
  ) {}

  /** Answers each report, in order, once all are committed. */
  accept(reports: Report[], origin: Origin = {}): Promise<(Acceptance | Problem)[]> {
    return this.acceptAll(reports.map((report) => ({ ...eventOf(report), ...origin })));
  }

  /** Reports that come at the same time share a commit. */
  async acceptOne(report: Report, origin: Origin = {}): Promise<Acceptance> {
    const result = await this.singles.run({ ...eventOf(report), ...origin });
    if (result instanceof Problem) throw result;
    return result;
  }

  async getBody(accountId: string, id: string): Promise<Buffer> {
    const event = await this.db.session(({ manager }) =>
      manager.findOne(StoredEvent, { where: { accountId, id }, select: { body: true } }),
    );
    if (!event?.body) throw notFound('event');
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
    if (!event?.body) throw notFound('run');
    const body = JSON.parse(event.body.toString()) as EventBody;
    return { ...body, data: { ...body.data, output: event.wholeOutput?.toString() ?? body.data.output } };
  }

  private async acceptAll(events: Arrival[]): Promise<(Acceptance | Problem)[]> {
    const retainedSince = Date.now() - this.retentionDays * DAY_MS;
    const isTooOld = ({ finishedAt }: RunEvent): boolean => finishedAt.getTime() < retainedSince;
    const firsts = new Map<string, Arrival>();
    for (const event of events) if (!isTooOld(event) && !firsts.has(event.id)) firsts.set(event.id, event);

    const known = await this.store([...firsts.values()]);
    const erased = await this.erasedAmong(events.filter(isTooOld));
    return events.map((event) => {
      if (!isTooOld(event)) return answer(event, known.get(event.id), firsts.get(event.id) === event);
      return erased.has(event.id) ? runErased() : tooOld(this.retentionDays);
    });
  }

  /** What stands for each event, whether it is new or not. Nothing does for one that was erased meanwhile. */
  private async store(events: Arrival[]): Promise<Map<string, Known>> {
    const accountIds = [...new Set(events.map(({ accountId }) => accountId))];
    const [, rows] = await this.db.atOnce<[unknown[], Known[]]>(
      shareAccounts(accountIds),
      insertEvents(events),
    );
    if (rows.some(({ deliveries }) => deliveries > 0)) this.announcer.added();
    this.announcer.stored(accountIds);

    const known = new Map(rows.map((row) => [row.id, row]));
    const others = events.map(({ id }) => id).filter((id) => !known.has(id));
    const earlier = others.length > 0 ? await this.db.query<Known>(FIND_EARLIER, [others]) : [];
    for (const row of earlier) known.set(row.id, row);
    return known;
  }

  private async erasedAmong(events: RunEvent[]): Promise<Set<string>> {
    if (events.length === 0) return new Set();
    const values = (['id', 'accountId', 'finishedAt'] as const).map((column) =>
      events.map((event) => event[column]),
    );
    return new Set(
      (await this.db.query<{ id: string }>(findErased('$1', '$2', '$3'), values)).map(({ id }) => id),
    );
  }
}

const runErased = (): Problem =>
  accountErased('This run is from before its account was erased. Drop the report.');

const tooOld = (days: number): Problem =>
  invalid({
    field: 'finished_at',
    message: `This is before the retention period of ${days} days, so the run is not stored. Check that the time is set.`,
  });

function answer(event: Arrival, known: Known | undefined, isFirst: boolean): Acceptance | Problem {
  if (!known?.type) return runErased();
  if (known.type !== event.type) {
    return new Problem(
      'status_conflict',
      `This run has already made an ${known.type} event. A run ends once: report a new run under a new run_id.`,
    );
  }
  const isOwn = known.isNew || (event.reportedBy !== undefined && event.reportedBy === known.reportedBy);
  const duplicate = !(isFirst && isOwn);
  return { event_id: event.id, deliveries: duplicate ? 0 : known.deliveries, duplicate };
}
