import { Worker } from '@temporalio/worker';

/**
 * A worker whose sandbox has no time limit. To enforce one, Node starts and joins a thread for every call into the
 * sandbox, which was most of the workflow thread's work. Our workflows compute nothing between their awaits. The SDK
 * has no option for this, so check it whenever its pinned version changes.
 */
export class LeanWorker extends Worker {
  protected static override createWorkflowCreator(
    ...[bundle, options, ...others]: Parameters<typeof Worker.createWorkflowCreator>
  ): ReturnType<typeof Worker.createWorkflowCreator> {
    const unlimited = { ...options, isolateExecutionTimeoutMs: undefined as unknown as number };
    return super.createWorkflowCreator(bundle, unlimited, ...others);
  }
}
