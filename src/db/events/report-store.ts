import type { DeclaredEvent } from '../../domain/declared-event.js';
import { declaredEventOf, eventOf, type NewEvent } from '../../domain/event.js';
import { accountErased, invalid, Problem } from '../../domain/problem.js';
import type { Acceptance, Report } from '../../domain/report.js';
import { DAY_MS } from '../../domain/time.js';
import { shareAccounts } from '../accounts/account-lock.js';
import type { Announcer } from '../connection/announcer.js';
import { Batcher } from '../connection/batcher.js';
import type { Database } from '../connection/database.js';
import { columnsOf } from '../connection/statement.js';
import { announceInserted, findErased, insertEvents, type Inserted, type Origin } from './insert-events.js';

/** An entry that was cancelled from the start was never a delivery. */
const FIND_EARLIER = `
  SELECT id, CASE WHEN body IS NOT NULL THEN type END AS type, reported_by AS "reportedBy", false AS "isNew", (
    SELECT count(*)::integer FROM deliveries
    WHERE event_id = e.id AND trigger = 'event' AND NOT (status = 'cancelled' AND changed_at = created_at)
  ) AS deliveries
  FROM events e WHERE id = ANY ($1)`;

/** The event that stands under an id. */
interface Known {
  id: string;
  /** Null once it is erased, when no report conflicts with it. */
  type: string | null;
  deliveries: number;
  isNew: boolean;
  reportedBy?: string | null;
}

type Submission = (Report | DeclaredEvent) & Origin;
type Arrival = NewEvent & Origin;

/** Accepts reports, and events of declared types. Each is answered only after its event is committed. */
export class ReportStore {
  private readonly singles = new Batcher((reports: Submission[]) => this.acceptAll(reports));

  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly retentionDays: number,
  ) {}

  /** Answers each report, in order. */
  accept(reports: Report[], origin: Origin = {}): Promise<(Acceptance | Problem)[]> {
    return this.acceptAll(reports.map((report) => ({ ...report, ...origin })));
  }

  /** Reports that come at the same time share a commit. */
  async acceptOne(report: Report | DeclaredEvent, origin: Origin = {}): Promise<Acceptance> {
    const result = await this.singles.run({ ...report, ...origin });
    if (result instanceof Problem) throw result;
    return result;
  }

  private async acceptAll(reports: Submission[]): Promise<(Acceptance | Problem)[]> {
    // A default time is compared with when receivers were connected, and so must be from the same clock.
    const now = await this.db.now();
    const events = reports.map(({ reportedBy, traceparent, ...given }) => ({
      ...('key' in given ? declaredEventOf(given, now) : eventOf(given, now)),
      reportedBy,
      traceparent,
    }));
    const isTooOld = ({ finishedAt }: NewEvent): boolean =>
      now.getTime() - finishedAt.getTime() > this.retentionDays * DAY_MS;
    const firsts = new Map<string, Arrival>();
    for (const event of events) if (!isTooOld(event) && !firsts.has(event.id)) firsts.set(event.id, event);

    const known = await this.store([...firsts.values()]);
    const erased = await this.erasedAmong(
      events.filter((event) => isTooOld(event) || !known.get(event.id)?.isNew),
    );
    return events.map((event) => {
      const found = known.get(event.id);
      if (erased.has(event.id) && !found?.isNew) return runErased();
      if (isTooOld(event)) return tooOld(event, this.retentionDays);
      // Nothing stands only for a run whose account was being erased a moment ago.
      return found ? answer(event, found, firsts.get(event.id) === event) : runErased();
    });
  }

  /** What stands for each event, whether it is new or not. */
  private async store(events: Arrival[]): Promise<Map<string, Known>> {
    const accountIds = [...new Set(events.map(({ accountId }) => accountId))];
    const [, inserted] = await this.db.atOnce<[unknown[], Inserted[]]>(
      shareAccounts(accountIds),
      insertEvents(events),
    );
    announceInserted(this.announcer, inserted);

    const known = new Map<string, Known>(
      inserted.map(({ id, type, receiverIds }) => [
        id,
        { id, type, deliveries: receiverIds.length, isNew: true },
      ]),
    );
    const others = events.map(({ id }) => id).filter((id) => !known.has(id));
    const earlier = others.length > 0 ? await this.db.query<Known>(FIND_EARLIER, [others]) : [];
    for (const row of earlier) known.set(row.id, row);
    return known;
  }

  private async erasedAmong(events: NewEvent[]): Promise<Set<string>> {
    if (events.length === 0) return new Set();
    const erased = await this.db.query<{ id: string }>(
      ...findErased(columnsOf(events, 'id', 'accountId', 'finishedAt')),
    );
    return new Set(erased.map(({ id }) => id));
  }
}

const runErased = (): Problem =>
  accountErased('This is from before its account was erased. Drop the report.');

const tooOld = ({ runId }: NewEvent, days: number): Problem =>
  invalid({
    field: runId ? 'finished_at' : 'created_at',
    message: `This is before the retention period of ${days} days, so it is not stored. Check that the time is set.`,
  });

function answer(event: Arrival, known: Known, isFirst: boolean): Acceptance | Problem {
  if (known.type !== null && known.type !== event.type) {
    return new Problem(
      'status_conflict',
      `This run has already made an ${known.type} event. A run ends once: report a new run under a new run_id.`,
    );
  }
  const isOwn = known.isNew || (event.reportedBy !== undefined && event.reportedBy === known.reportedBy);
  const duplicate = !(isFirst && isOwn);
  return { event_id: event.id, deliveries: duplicate ? 0 : known.deliveries, duplicate };
}
