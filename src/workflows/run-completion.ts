import {
  ApplicationFailure,
  condition,
  defineSignal,
  log,
  patched,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import type { ReportActivities } from '../domain/activities.js';
import { DB_CALL_TIMEOUT_MS } from '../domain/deadlines.js';
import type { Acceptance } from '../domain/report.js';
import { local } from './local-activities.js';
import { jsonTextOf } from './payload-converter.js';

const runCompleted = defineSignal<[unknown]>('runCompleted');
const { acceptReport } = local<ReportActivities>('Accept the report', 3 * DB_CALL_TIMEOUT_MS);

/**
 * Lets the platform report a run through Temporal. The report is the workflow's argument, or else the first signal's
 * argument. The result is the same as the body of the API's 202 reply.
 */
export async function RunCompletion(argument?: unknown): Promise<Acceptance> {
  const isGiven = argument != null && patched('report-as-argument');
  let first: { report: unknown } | undefined = isGiven ? { report: argument } : undefined;
  setHandler(runCompleted, (report) => void (first ??= { report }));

  if (!isGiven && !(await condition(() => first !== undefined, '1 minute'))) {
    log.warn('RunCompletion got no report');
    throw ApplicationFailure.nonRetryable('No runCompleted signal came within a minute.', 'no_report');
  }
  const { runId, workflowId } = workflowInfo();
  const verdict = await acceptReport({ json: jsonTextOf(first?.report), reportedBy: runId, workflowId });
  if ('refused' in verdict) throw ApplicationFailure.nonRetryable(verdict.detail, verdict.refused);
  return verdict;
}
