/** An agent's workflow, in the service's namespace, that reports its run as its last step. */
import { CancellationScope, proxyActivities, startChild, workflowInfo } from '@temporalio/workflow';
import type { Report } from './outbox.js';

type Outcome = Pick<Report, 'status' | 'output' | 'cost'>;
type Run = Pick<Report, 'account_id' | 'run_id' | 'kind'>;

const { runAgent } = proxyActivities<{ runAgent: (run: Run) => Promise<Outcome> }>({
  startToCloseTimeout: '1 hour',
  retry: { maximumAttempts: 1 },
});

export async function AgentRun(run: Run, webhooksQueue = 'olesa-webhooks'): Promise<void> {
  const outcome = await runAgent(run).catch((): Outcome => ({ status: 'failed' }));
  const report: Report = { ...run, ...outcome, finished_at: new Date().toISOString() };

  // The start is awaited, and ABANDON lets the child outlive this workflow. By default Temporal would terminate it.
  // A run that was cancelled is reported too.
  await CancellationScope.nonCancellable(() =>
    startChild('RunCompletion', {
      args: [report],
      taskQueue: webhooksQueue,
      workflowId: `run-completion:${workflowInfo().runId}`,
      parentClosePolicy: 'ABANDON',
    }),
  );
}
