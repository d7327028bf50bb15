import { type Client, WorkflowExecutionAlreadyStartedError, WorkflowNotFoundError } from '@temporalio/client';
import { type DeliverWebhookInput, YOUR_TURN_SIGNAL } from '../domain/activities.js';
import { type DeliveryIdentity, type Lease, workflowIdOf } from '../domain/delivery.js';
import { retryFor, type RetrySettings, workflowRetryPolicy } from '../domain/retry-policy.js';
import type { TemporalLink } from './link.js';
import { searchAttributesOf } from './search-attributes.js';

/** Local activities run inside the workflow task, so a dead worker's sends resume only after this timeout. */
const WORKFLOW_TASK_TIMEOUT = '30 s';

export interface DeliveryWorkflowOptions {
  retry: RetrySettings;
  sendTimeoutMs: number;
  /** Whether this process runs a worker, which can take the first workflow task directly (eager start). */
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
   * Continues the delivery, whatever state its workflow is in. An open workflow is signalled. A new, lost or failed
   * workflow is started with the remaining attempts. A workflow that an operator stopped is not restarted.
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

  /** For a delivery whose attempt was made without a workflow. The workflow starts after the backoff. */
  async startAfter(lease: Lease, backoffMs: number): Promise<void> {
    await this.link.call((client) => this.start(client, lease, Math.max(Math.ceil(backoffMs), 1)));
  }

  async cancel(delivery: DeliveryIdentity): Promise<void> {
    await this.link.call((client) =>
      unlessNotFound(client.workflow.getHandle(workflowIdOf(delivery)).cancel()),
    );
  }

  /** Returns false if the workflow is already open. */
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
        // A stalled delivery does not start eagerly, because this process may be the one that stalled it.
        requestEagerStart: hasWorker() && !lease.isStalled && delayMs === 0,
      });
      return true;
    } catch (error) {
      if (error instanceof WorkflowExecutionAlreadyStartedError) return false;
      throw error;
    }
  }
}
