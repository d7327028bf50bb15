/** Reads the facts from which domain/fate.ts decides. */
import { type EntryFacts, type Fate, fateOf, type State } from '../../domain/fate.js';
import type { AttemptError, Hint } from '../../domain/outcome.js';
import { type JobFacts, waitingFor } from '../../scheduling/gate.js';
import { urlChangesOf } from '../audit/audit-columns.sql.js';
import type { Query } from '../connection/database.js';
import type { Delivery } from '../entities.js';
import { jobFactsOf } from '../queue/facts.js';
import { wantedAmong } from '../receivers/selections.js';
import { msOf, statement } from '../statement.js';
import { isErased } from './delivery-columns.sql.js';
import { isTakenOver } from './undelivered.js';

const readEntries = statement(`
  SELECT d.id, d.event_id AS "eventId", d.receiver_id AS "receiverId", d.event_type AS "eventType", d.kind, d.status,
         d.is_test AS "isTest", d.is_undelivered AS "isMarked", (${isErased('d')}) AS "isErased",
         d.is_stopped_by_operator AS "isStoppedByOperator", r.is_ordered AS "isOrdered",
         r.disabled_at IS NOT NULL AND (d.status = 'pending' OR d.changed_at >= r.disabled_at) AS "isCutOff",
         d.is_undelivered AND ${isTakenOver('d', 'r')} AS "isTakenOver",
         CASE WHEN d.status = 'pending' THEN (${jobFactsOf('d')}) END AS job,
         (
           SELECT json_build_object(
             'startedAt', ${msOf('started_at')}, 'host', coalesce(host, url_host(r.origin)), 'httpStatus', http_status,
             'error', error, 'hint', hint, 'isAtOldUrl', EXISTS (${urlChangesOf('r.id')} AND at > started_at)
           ) FROM attempts WHERE delivery_id = d.id AND number = d.attempts
         ) AS "lastAttempt"
  FROM deliveries d, LATERAL (SELECT * FROM receivers WHERE id = d.receiver_id LIMIT 1) r
  WHERE d.event_id = ANY ($eventIds) AND coalesce(d.receiver_id = $receiverId, true) ORDER BY d.seq`);

export interface LastAttempt {
  startedAt: number;
  host: string;
  httpStatus: number | null;
  error: AttemptError | null;
  hint: Hint | null;
  /** Whether the receiver's URL has changed since. */
  isAtOldUrl: boolean;
}

interface Row extends Omit<EntryFacts, 'waitingFor' | 'isWanted'> {
  id: string;
  eventId: string;
  receiverId: string;
  eventType: string;
  kind: string;
  isMarked: boolean;
  job: JobFacts | null;
  lastAttempt: LastAttempt | null;
}

export type FateEntry = Row & Pick<EntryFacts, 'waitingFor' | 'isWanted'>;
export type ReceiverFate = Fate<FateEntry> & { entries: FateEntry[] };

function groupsOf<T>(items: T[], keyOf: (item: T) => string): [T, ...T[]][] {
  const groups = new Map<string, [T, ...T[]]>();
  for (const item of items) {
    const group = groups.get(keyOf(item));
    if (group) group.push(item);
    else groups.set(keyOf(item), [item]);
  }
  return [...groups.values()];
}

/** One fate for each event and each receiver that has a delivery of it, or only for the receiver that is given. */
export async function readFates(
  query: Query,
  eventIds: string[],
  receiverId?: string,
): Promise<ReceiverFate[]> {
  const rows = await query<Row>(...readEntries({ eventIds, receiverId }));
  const wanted = new Set<Row>();
  const missed = rows.filter(({ isMarked, isCutOff }) => isMarked || isCutOff);
  for (const group of groupsOf(missed, (row) => row.receiverId))
    for (const row of await wantedAmong(query, group[0].receiverId, group)) wanted.add(row);

  const all = rows.map((row) => ({
    ...row,
    waitingFor: row.job && waitingFor(row.job),
    isWanted: wanted.has(row),
  }));
  return groupsOf(all, (entry) => entry.eventId + entry.receiverId).map((entries) => ({
    ...fateOf(entries),
    entries,
  }));
}

export type JournalEntry = Delivery & { state: State };

/** Gives one receiver's entries their states, and leaves out an entry that has been purged meanwhile. */
export async function withStates(
  query: Query,
  receiverId: string,
  entries: Delivery[],
): Promise<JournalEntry[]> {
  const fates = await readFates(
    query,
    entries.map(({ eventId }) => eventId),
    receiverId,
  );
  const states = new Map(fates.map(({ entry, state }) => [entry.eventId, state]));
  return entries.flatMap((entry) => {
    const state = states.get(entry.eventId);
    return state ? Object.assign(entry, { state }) : [];
  });
}
