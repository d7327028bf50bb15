import { ApplicationFailure, condition, defineSignal, setHandler, workflowInfo } from '@temporalio/workflow';
import type { ReportActivities } from '../domain/activities.js';
import { DB_CALL_TIMEOUT_MS } from '../domain/deadlines.js';
import type { Acceptance } from '../domain/report.js';
import { local } from './local-activities.js';

const runCompleted = defineSignal<[unknown]>('runCompleted');
const { acceptReport } = local<ReportActivities>('Accept the report', 3 * DB_CALL_TIMEOUT_MS);

/** The platform's way in by signal-with-start. The first signal counts, and the result is the 202 body. */
export async function RunCompletion(): Promise<Acceptance> {
  let first: { report: unknown } | undefined;
  setHandler(runCompleted, (report) => void (first ??= { report }));

  if (!(await condition(() => first !== undefined, '1 minute'))) {
    throw ApplicationFailure.nonRetryable('No runCompleted signal came within a minute.', 'no_report');
  }
  const { runId, workflowId } = workflowInfo();
  const verdict = await acceptReport({ report: first?.report, reportedBy: runId, workflowId });
  if ('refused' in verdict) throw ApplicationFailure.nonRetryable(verdict.detail, verdict.refused);
  return verdict;
}
