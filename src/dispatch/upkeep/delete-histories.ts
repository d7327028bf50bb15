import type { ReportWorkflowStore } from '../../db/accounts/report-workflow-store.js';
import type { TemporalLink } from '../../temporal/link.js';
import { deleteReportWorkflow } from '../../temporal/report-workflows.js';

const BATCH = 20;

/** Deletes the workflows whose histories hold an erased report, and says whether there may be more. */
export async function deleteHistories(
  reportWorkflows: ReportWorkflowStore,
  link: TemporalLink,
): Promise<boolean> {
  const due = await reportWorkflows.takeDue(BATCH);
  await Promise.all(
    due.map((workflow) => deleteReportWorkflow(link, workflow).then(() => reportWorkflows.settle(workflow))),
  );
  return due.length === BATCH;
}
