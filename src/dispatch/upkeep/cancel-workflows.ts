import { setTimeout } from 'node:timers/promises';
import type { CancellationStore } from '../../db/queue/cancellation-store.js';
import type { DeliveryWorkflows } from '../../temporal/delivery-workflows.js';
import { allOrAWhile } from '../loop.js';

const BATCH = 20;
/** Ending a workflow costs as much as a delivery, and is not urgent: its row already stops any send. */
const BETWEEN_CANCELS_MS = 40;
const WAIT_FOR_CANCEL_MS = 500;

/** Cancels the workflows of cancelled deliveries, and says whether there may be more. */
export async function cancelWorkflows(
  cancellations: CancellationStore,
  workflows: DeliveryWorkflows,
  onFailure: (error: unknown) => void,
): Promise<boolean> {
  const owed = await cancellations.takeOwed(BATCH);
  for (const delivery of owed) {
    const cancelled = workflows.cancel(delivery).then(() => cancellations.settle(delivery.id));
    await allOrAWhile([cancelled.catch(onFailure)], WAIT_FOR_CANCEL_MS);
    await setTimeout(BETWEEN_CANCELS_MS);
  }
  return owed.length === BATCH;
}
