import { z } from 'zod';
import type { Stores } from '../db/stores.js';
import type { ReportActivities, ReportRefusal } from '../domain/activities.js';
import { eventIdOf } from '../domain/event.js';
import { accountId, uuid } from '../domain/fields.js';
import { readInput } from '../domain/input.js';
import { readJson } from '../domain/json.js';
import { invalid, Problem } from '../domain/problem.js';
import { type Acceptance, reportSchema, withIgnoredFields } from '../domain/report.js';
import type { AttemptLog } from './attempt-log.js';

/** The ids that can be read even from a report that is otherwise invalid. */
const ids = z.object({ account_id: accountId, run_id: uuid.optional().catch(undefined) });

const UNREADABLE = {
  field: 'body',
  message: 'It cannot be decoded. Send plain JSON, with no encryption or other codec, or report by HTTP.',
};

function reportIn(json: string | undefined): unknown {
  try {
    return json === undefined ? invalid(UNREADABLE) : readJson(json);
  } catch (error) {
    if (error instanceof Problem) return error;
    throw error;
  }
}

function refusalOf({ code, message }: Problem): ReportRefusal {
  const isOwnKind = code === 'status_conflict' || code === 'account_erased';
  return { refused: isOwnKind ? code : 'invalid_report', detail: message };
}

/** Uses the same schema and statement as the HTTP route, so both have the same rules and deduplication. */
export function createAcceptReport(
  { reports, reportWorkflows }: Stores,
  log: AttemptLog,
): ReportActivities['acceptReport'] {
  async function judge(sent: unknown, reportedBy: string): Promise<Acceptance | Problem> {
    const report = sent instanceof Problem ? sent : readInput(reportSchema, sent);
    if (report instanceof Problem) return report;
    const [verdict] = await reports.accept([report], { reportedBy });
    return verdict as Acceptance | Problem;
  }

  return async (input) => {
    const workflow = { runId: input.reportedBy, workflowId: input.workflowId };
    const sent = reportIn(input.json);
    const { account_id, run_id } = ids.safeParse(sent).data ?? {};
    if (account_id) await reportWorkflows.note(workflow, account_id, run_id && eventIdOf(account_id, run_id));

    const verdict = await judge(sent, input.reportedBy);
    if (account_id) await reportWorkflows.discardIfErased(workflow, account_id, verdict instanceof Problem);
    if (!(verdict instanceof Problem)) return withIgnoredFields(verdict, sent);
    log.reportRefused({ workflow_id: input.workflowId, account_id, run_id }, verdict);
    return refusalOf(verdict);
  };
}
