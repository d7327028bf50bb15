import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { type DeliverWebhookInput, YOUR_TURN_SIGNAL } from '../domain/activities.js';
import { type DeliveryIdentity, type Lease, workflowIdOf } from '../domain/delivery.js';
import { retryFor, type RetrySettings, workflowRetryPolicy } from '../domain/retry-policy.js';
import type { TemporalLink } from './link.js';
import { searchAttributesOf } from './search-attributes.js';

/** Local activities run inside the workflow task, so this is how long a dead worker's sends wait to resume. */
const WORKFLOW_TASK_TIMEOUT = '30 s';

export interface DeliveryWorkflowOptions {
  retry: RetrySettings;
  sendTimeoutMs: number;
  /** Whether this process has a worker running, to which the first task can be handed straight. */
  hasWorker: () => boolean;
}

function unlessNotFound<T>(call: Promise<T>): Promise<T | 'not_found'> {
  return call.catch((error: unknown) => {
    if (error instanceof WorkflowNotFoundError) return 'not_found';
    throw error;
  });
}

/** Starts, wakes and cancels `DeliverWebhook` workflows. */
export class DeliveryWorkflows {
  constructor(
    private readonly link: TemporalLink,
    private readonly options: DeliveryWorkflowOptions,
  ) {}

  /**
   * Gets the delivery moving, whatever became of its workflow: one that is open is told of its turn, and one
   * that is new, lost or failed is started with the attempts it has left. An operator's stop is final.
   */
  giveTurn(lease: Lease): Promise<'moving' | 'stopped_by_operator'> {
    return this.link.call(async (client) => {
      if (!lease.hasWorkflow && (await this.start(client, lease))) return 'moving';

      const handle = client.workflow.getHandle(workflowIdOf(lease));
      if ((await unlessNotFound(handle.signal(YOUR_TURN_SIGNAL))) !== 'not_found') return 'moving';

      const closed = await unlessNotFound(handle.describe());
      if (closed !== 'not_found' && ['CANCELLED', 'TERMINATED'].includes(closed.status.name)) {
        return 'stopped_by_operator';
      }
      await this.start(client, lease);
      return 'moving';
    });
  }

  /** For a delivery that has had an attempt with no workflow. The workflow waits out the backoff. */
  async startAfter(lease: Lease, backoffMs: number): Promise<void> {
    await this.link.call((client) => this.start(client, lease, Math.max(Math.ceil(backoffMs), 1)));
  }

  async cancel(delivery: DeliveryIdentity): Promise<void> {
    await this.link.call((client) =>
      unlessNotFound(client.workflow.getHandle(workflowIdOf(delivery)).cancel()),
    );
  }

  /** False when the workflow is open already. */
  private async start(client: Client, lease: Lease, delayMs = 0): Promise<boolean> {
    const { sendTimeoutMs, hasWorker } = this.options;
    const retry = retryFor(lease, this.options.retry);
    const input: DeliverWebhookInput = {
      deliveryId: lease.id,
      firstAttempt: lease.attempts + 1,
      retry,
      sendTimeoutMs,
    };
    try {
      await client.workflow.start('DeliverWebhook', {
        workflowId: workflowIdOf(lease),
        taskQueue: this.link.settings.taskQueue,
        args: [input],
        retry: workflowRetryPolicy(input.firstAttempt, retry),
        typedSearchAttributes: searchAttributesOf(lease),
        workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT,
        startDelay: delayMs || undefined,
        // The fault that stalled it may be this process's.
        requestEagerStart: hasWorker() && !lease.isStalled && delayMs === 0,
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }
}
