import { type Client, isGrpcServiceError } from '@temporalio/client';
import type { ReportWorkflow } from '../domain/activities.js';
import type { TemporalLink } from './link.js';

const NOT_FOUND = 5;

async function findWorkflowId(client: Client, runId: string): Promise<string | undefined> {
  for await (const { workflowId } of client.workflow.list({ query: `RunId = '${runId}'` })) return workflowId;
  return undefined;
}

/** Deletes a `RunCompletion` workflow and its history. A workflow that is already gone counts as deleted. */
export function deleteReportWorkflow(link: TemporalLink, workflow: ReportWorkflow): Promise<void> {
  return link.call(async (client) => {
    const { runId } = workflow;
    const workflowId = workflow.workflowId ?? (await findWorkflowId(client, runId));
    if (!workflowId) return;
    try {
      await client.workflowService.deleteWorkflowExecution({
        namespace: link.settings.namespace,
        workflowExecution: { workflowId, runId },
      });
    } catch (error) {
      if (!isGrpcServiceError(error) || (error.code as number) !== NOT_FOUND) throw error;
    }
  });
}
