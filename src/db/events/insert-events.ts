import type { Lease } from '../../domain/delivery.js';
import type { NewEvent } from '../../domain/event.js';
import { LOCKED_ACCOUNTS } from '../accounts/account-lock.js';
import type { Announcer } from '../announcements/announcer.js';
import { type Bound, columnsOf, msOf, statement } from '../statement.js';
import { owedTo } from '../receivers/owed-runs.js';
import { type Judged, judgeAgain, type KeyedSelection, SELECTION_KEY } from './verdicts.js';

/** Where a report came from. */
export interface Origin {
  /** A caller that may be retried gives an id. A retry then gets the first answer again, and not "duplicate". */
  reportedBy?: string;
  traceparent?: string;
}

/** Finds the events that belonged to an erased account, or whose runs finished before the account's erasure ended. */
const ERASED = `
  WITH erasure AS MATERIALIZED (
    SELECT account_id, coalesce(
      (SELECT 'infinity'::timestamptz FROM erasures WHERE account_id = named.account_id),
      (SELECT erased_at FROM tombstones WHERE hash = sha256(convert_to(account_id, 'UTF8')))
    ) AS ends_at
    FROM (SELECT DISTINCT unnest($accountId::text[]) AS account_id) named
  )
  SELECT id FROM erasure
  JOIN unnest($id::uuid[], $accountId, $finishedAt::timestamptz[]) e (id, account_id, finished_at) USING (account_id)
  WHERE ends_at IS NOT NULL AND (finished_at < ends_at OR (SELECT true FROM tombstones WHERE hash = sha256(uuid_send(id))))`;

export const findErased = statement(ERASED);

/**
 * Writes events, their feed rows, their deliveries and their jobs in one statement. Events are inserted in id order, so
 * that overlapping batches cannot deadlock, and `accepted_at` records the order they came in. `FOR KEY SHARE` makes a
 * concurrent DELETE come wholly before or after. A disabled receiver's entry is created as cancelled, so that a
 * replacement can recover it.
 *
 * The result is a union, because the planner expects one event, and would join each event with every entry.
 */
const insert = statement(`
  WITH erased AS MATERIALIZED (${ERASED}), locked AS MATERIALIZED (${LOCKED_ACCOUNTS}), receiver AS MATERIALIZED (
    SELECT id, account_id, event_types, kinds, filter, ${SELECTION_KEY} AS selection,
           disabled_at IS NULL AS is_active, ${owedTo('receivers')} AS owed
    FROM receivers
    WHERE account_id = ANY ($accountId) AND coalesce(disabled_at, 'infinity') >= (SELECT min(at) FROM unnest($finishedAt) at)
      AND account_id NOT IN (TABLE locked)
    FOR KEY SHARE
  ), unjudged AS MATERIALIZED (
    SELECT account_id FROM unnest($accountId, $verdicts::jsonb[]) e (account_id, verdicts) JOIN receiver USING (account_id)
    WHERE NOT verdicts ? selection
  ), stored AS (
    INSERT INTO events (
      id, account_id, run_id, type, finished_at, body, whole_output, reported_by, traceparent, accepted_at,
      refused_by_type, refused_by_kind, refused_by_filter
    )
    SELECT e.id, e.account_id, run_id, type, finished_at, body, whole_output, reported_by, traceparent,
           now() + (place - 1) * interval '1 microsecond', unwanted.*
    FROM unnest(
      $id, $accountId, $runId::uuid[], $type::text[], $verdicts, $finishedAt, $body::bytea[], $wholeOutput::bytea[],
      $reportedBy::uuid[], $traceparent::text[]
    ) WITH ORDINALITY e (id, account_id, run_id, type, verdicts, finished_at, body, whole_output, reported_by, traceparent, place),
    LATERAL (
      SELECT array_agg(r.id) FILTER (WHERE verdicts ->> selection = 'event_type_filtered'),
             array_agg(r.id) FILTER (WHERE verdicts ->> selection = 'kind_filtered'),
             array_agg(r.id) FILTER (WHERE verdicts ->> selection = 'filter')
      FROM receiver r WHERE r.account_id = e.account_id AND (is_active OR owed @> finished_at)
    ) unwanted
    WHERE e.id NOT IN (TABLE erased) AND e.account_id NOT IN (TABLE locked) AND e.account_id NOT IN (TABLE unjudged)
    ORDER BY 1
    ON CONFLICT (id) DO NOTHING
    RETURNING id, account_id, run_id, type, finished_at, accepted_at,
              refused_by_type || refused_by_kind || refused_by_filter AS unwanted_by
  ), listed AS (
    INSERT INTO feed SELECT id, account_id, accepted_at FROM stored
  ), entries AS (
    INSERT INTO deliveries (account_id, receiver_id, event_id, event_type, kind, run_id, status, is_undelivered)
    SELECT e.account_id, r.id, e.id, e.type, coalesce(given.kind, ''), e.run_id,
           CASE WHEN is_active THEN 'pending' ELSE 'cancelled' END, NOT is_active
    FROM stored e JOIN unnest($id, $kind::text[]) given (id, kind) USING (id) JOIN receiver r ON r.account_id = e.account_id
    WHERE r.owed @> e.finished_at AND (r.id = ANY (unwanted_by)) IS NOT TRUE
    ORDER BY e.accepted_at
    RETURNING id, seq, account_id, receiver_id, event_id, event_type, status
  ), queued AS (
    INSERT INTO queue (delivery_id, receiver_id, account_id, seq, priority)
    SELECT id, receiver_id, account_id, seq, 'event' FROM entries WHERE status = 'pending'
  )
  SELECT (
    SELECT coalesce(json_agg(event), '[]') FROM (
      SELECT id, account_id AS "accountId", type, ${msOf('now()')} AS "queuedAt",
             array_remove(array_agg(receiver_id), NULL) AS "receiverIds"
      FROM (
        SELECT id, account_id, type, NULL AS receiver_id FROM stored
        UNION ALL SELECT event_id, account_id, event_type, receiver_id FROM entries WHERE status = 'pending'
      ) parts GROUP BY id, account_id, type
    ) event
  ) AS inserted, (
    SELECT coalesce(json_agg(unknown), '[]') FROM (
      SELECT DISTINCT ON (1, 2) account_id AS "accountId", selection AS key, event_types AS "eventTypes", kinds, filter
      FROM receiver WHERE account_id IN (TABLE unjudged)
    ) unknown
  ) AS unjudged`);

/** An event that was new. */
export interface Inserted {
  id: string;
  accountId: string;
  type: string;
  queuedAt: number;
  /** The receivers that the event is now queued for. */
  receiverIds: string[];
}

export interface Insertion {
  inserted: Inserted[];
  /** The selections of the accounts whose events were skipped for lack of a verdict. See verdicts.ts. */
  unjudged: KeyedSelection[];
}

/**
 * The events must have distinct ids. Events that already exist, and events of erased or locked accounts, are skipped.
 * The statement returns one `Insertion`.
 */
export function insertEvents(events: Judged<NewEvent & Origin>[]): Bound {
  return insert({
    ...columnsOf(events, 'id', 'accountId', 'runId', 'type', 'kind', 'finishedAt', 'verdicts'),
    ...columnsOf(events, 'body', 'wholeOutput', 'reportedBy', 'traceparent'),
  });
}

/** Inserts one account's events, and tries again while the account's receivers have selections that were not judged. */
export async function insertForAccount(
  events: Judged<NewEvent & Origin>[],
  run: (statement: Bound) => Promise<Insertion[]>,
): Promise<Inserted[]> {
  for (;;) {
    const [{ inserted, unjudged }] = (await run(insertEvents(events))) as [Insertion];
    if (judgeAgain(events, unjudged).length === 0) return inserted;
  }
}

/** A job that already has a lease is not offered. */
export function announceInserted(announcer: Announcer, inserted: Inserted[], leases: Lease[] = []): void {
  const isWaiting = (eventId: string, receiverId: string): boolean =>
    !leases.some((lease) => lease.eventId === eventId && lease.receiverId === receiverId);
  announcer.offered(
    inserted.flatMap(({ id, accountId, receiverIds, queuedAt }) =>
      receiverIds
        .filter((receiverId) => isWaiting(id, receiverId))
        .map((receiverId) => ({
          receiverId,
          accountId,
          from: queuedAt,
          priority: 'event' as const,
        })),
    ),
  );
  announcer.stored(inserted.map(({ accountId }) => accountId));
}
