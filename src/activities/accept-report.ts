import type { EventStore } from '../db/event-store.js';
import type { ReportActivities } from '../domain/activities.js';
import { invalidInput, Problem } from '../domain/problem.js';
import { reportSchema } from '../domain/report.js';

/** The same schema and the same statement as the HTTP route, so the two share rules and deduplication. */
export function createAcceptReport(events: EventStore): ReportActivities['acceptReport'] {
  return async ({ report, reportedBy }) => {
    const { data, error } = reportSchema.safeParse(report);
    if (error) return { refused: 'invalid_report', detail: invalidInput(error.issues).message };
    try {
      return await events.acceptOne(data, { reportedBy });
    } catch (refusal) {
      if (refusal instanceof Problem) return { refused: 'status_conflict', detail: refusal.message };
      throw refusal;
    }
  };
}
