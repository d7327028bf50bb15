import { setTimeout } from 'node:timers/promises';
import pTimeout from 'p-timeout';
import type { CancellationOutbox } from '../../db/queue/cancellation-outbox.js';
import type { DeliveryWorkflows } from '../../temporal/delivery-workflows.js';

const BATCH = 20;
/**
 * Cancelling a workflow costs as much as a delivery. It is not urgent, because the cancelled row already stops any
 * send.
 */
const BETWEEN_CANCELS_MS = 40;
/** A slower cancellation continues in the background, and does not hold up the next. */
const WAIT_FOR_CANCEL_MS = 500;

/** Cancels the workflows of cancelled deliveries, and says whether there may be more. */
export async function cancelWorkflows(
  outbox: CancellationOutbox,
  workflows: DeliveryWorkflows,
  onFailure: (error: unknown) => void,
): Promise<boolean> {
  const due = await outbox.takeDue(BATCH);
  for (const delivery of due) {
    const cancelled = workflows.cancel(delivery).then(() => outbox.remove(delivery.id));
    await pTimeout(cancelled.catch(onFailure), { milliseconds: WAIT_FOR_CANCEL_MS, message: false });
    await setTimeout(BETWEEN_CANCELS_MS);
  }
  return due.length === BATCH;
}
