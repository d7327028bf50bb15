import { In } from 'typeorm';
import type { Database } from './database.js';
import { Delivery } from './entities.js';

export const SKIP_REASONS = ['disabled', 'connected_after_run', 'event_type_filtered'] as const;

const FIND_EVENTS = `
  SELECT e.id AS "eventId", e.account_id AS "accountId", e.accepted_at AS "acceptedAt", (
    SELECT coalesce(json_agg(json_build_object('receiverId', id, 'reason', reason) ORDER BY created_at), '[]')
    FROM (
      SELECT r.id, r.created_at, CASE
        WHEN r.id = ANY (e.filtered_out) THEN 'event_type_filtered'
        WHEN r.disabled_at <= e.accepted_at THEN 'disabled'
        WHEN date_trunc('second', r.created_at) > e.finished_at OR r.created_at > e.accepted_at
          THEN 'connected_after_run' END AS reason
      FROM receivers r
      WHERE r.account_id = e.account_id
        AND NOT EXISTS (SELECT FROM deliveries WHERE event_id = e.id AND receiver_id = r.id AND trigger = 'event')
    ) passed_over WHERE reason IS NOT NULL
  ) AS skipped
  FROM events e WHERE e.run_id = $1 ORDER BY e.accepted_at`;

/** What became of one account's report of a run. */
export interface RunTrace {
  accountId: string;
  eventId: string;
  acceptedAt: Date;
  deliveries: Delivery[];
  skipped: { receiverId: string; reason: (typeof SKIP_REASONS)[number] }[];
}

/** An operator's reads, across accounts. They return no report text and no URL. */
export class InvestigationStore {
  constructor(private readonly db: Database) {}

  traceRun(runId: string): Promise<RunTrace[]> {
    return this.db.session(async ({ manager, query }) => {
      const events = await query<Omit<RunTrace, 'deliveries'>>(FIND_EVENTS, [runId]);
      const deliveries = await manager.find(Delivery, {
        where: { eventId: In(events.map(({ eventId }) => eventId)) },
        order: { seq: 'ASC' },
      });
      return events.map((event) => ({
        ...event,
        deliveries: deliveries.filter(({ eventId }) => eventId === event.eventId),
      }));
    });
  }
}
