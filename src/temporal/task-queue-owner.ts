/**
 * A task queue has one owner: the installation that it serves. The owner is recorded in a workflow that stays open and
 * never runs. Temporal allows only one open workflow per id and keeps it regardless of retention, and a worker's
 * permissions are enough to start it.
 */
import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { TemporalUnfitError } from './search-attributes.js';

/** Until the delay ends, the workflow has no task. After that, its task waits on a queue that nobody polls. */
const START_DELAY = '3650 days';

export class TaskQueueTakenError extends TemporalUnfitError {}

const quoted = (word: string): string => `'${word.replaceAll("'", `'\\''`)}'`;

async function findOwner(client: Client, workflowId: string): Promise<string | undefined> {
  try {
    const { status, memo } = await client.workflow.getHandle(workflowId).describe();
    return status.name === 'RUNNING' ? String(memo?.installation) : undefined;
  } catch (error) {
    if (error instanceof WorkflowNotFoundError) return undefined;
    throw error;
  }
}

/** Returns the owner, which is another installation if that installation registered first. */
async function registerOwner(
  client: Client,
  workflowId: string,
  installation: string,
): Promise<string | undefined> {
  try {
    await client.workflow.start('TaskQueueOwner', {
      workflowId,
      taskQueue: 'olesa-webhooks-claims',
      memo: { installation },
      startDelay: START_DELAY,
    });
    return installation;
  } catch (error) {
    if (error instanceof WorkflowExecutionAlreadyStartedError) return findOwner(client, workflowId);
    throw error;
  }
}

/**
 * Takes ownership of a free task queue, and throws if another installation owns it. For the owner, this is one read.
 */
export async function requireOwnTaskQueue(
  client: Client,
  taskQueue: string,
  installation: string,
): Promise<void> {
  const workflowId = `task-queue-claim:${taskQueue}`;
  let owner = await findOwner(client, workflowId);
  while (owner === undefined) owner = await registerOwner(client, workflowId, installation);
  if (owner === installation) return;

  const { namespace } = client.options;
  throw new TaskQueueTakenError(
    `OLESA_TASK_QUEUE: the task queue ${taskQueue} serves another database (installation ${owner}; this one is ${installation}). Check DATABASE_URL, or give this installation a queue of its own. To hand the queue over, stop the other installation and run: temporal workflow terminate --namespace ${quoted(namespace)} --workflow-id ${quoted(workflowId)}`,
  );
}
