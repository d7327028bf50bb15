import { z } from 'zod';
import type { Stores } from '../db/stores.js';
import type { ReportActivities, ReportRefusal } from '../domain/activities.js';
import { accountId } from '../domain/fields.js';
import { invalidInput, Problem } from '../domain/problem.js';
import { type Acceptance, reportSchema } from '../domain/report.js';

const namesAccount = z.object({ account_id: accountId });

function refusalOf({ code, message }: Problem): ReportRefusal {
  const isOwnKind = code === 'status_conflict' || code === 'account_erased';
  return { refused: isOwnKind ? code : 'invalid_report', detail: message };
}

/** The same schema and the same statement as the HTTP route, so the two share rules and deduplication. */
export function createAcceptReport({ reports, reportWorkflows }: Stores): ReportActivities['acceptReport'] {
  async function judge(report: unknown, reportedBy: string): Promise<Acceptance | Problem> {
    const { data, error } = reportSchema.safeParse(report);
    if (error) return invalidInput(error.issues);
    const [verdict] = await reports.accept([data], { reportedBy });
    return verdict as Acceptance | Problem;
  }

  return async ({ report, reportedBy, workflowId }) => {
    const workflow = { runId: reportedBy, workflowId };
    const account = namesAccount.safeParse(report).data?.account_id;
    if (account) await reportWorkflows.note(workflow, account);

    const verdict = await judge(report, reportedBy);
    if (!(verdict instanceof Problem)) return verdict;
    if (account) await reportWorkflows.discardIfErased(workflow, account);
    return refusalOf(verdict);
  };
}
