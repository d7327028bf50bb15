import { ApplicationFailure, CancellationScope, isCancellation, log } from '@temporalio/workflow';
import type { AttemptEnd, DeliverWebhookInput } from '../domain/activities.js';
import type { DeliveryStatus } from '../domain/delivery.js';
import { DeliverySteps } from './delivery-steps.js';

/** One run is one attempt: check DNS, post, journal. A run that fails is retried by the workflow's policy. */
export async function DeliverWebhook(input: DeliverWebhookInput): Promise<DeliveryStatus> {
  const steps = new DeliverySteps(input);
  try {
    const end = await checkAndPost(steps);
    if (end.next === 'stop') return end.status;

    const entry = await steps.writeJournal(end.result);
    if (entry.status === 'succeeded') return entry.status;
    await throwIfCancelled();
    if (entry.status === 'cancelled') return entry.status;
    throw steps.failure(end.result, entry);
  } catch (error) {
    if (isCancellation(error)) await steps.writeJournal('cancelled');
    if (isCancellation(error) || error instanceof ApplicationFailure) throw error;
    // A bug here must not use up attempts or loop. The dispatcher will start the delivery's workflow again.
    log.error('DeliverWebhook failed unexpectedly', { error });
    throw ApplicationFailure.fromError(error, { nonRetryable: true });
  }
}

async function checkAndPost(steps: DeliverySteps): Promise<AttemptEnd> {
  for (;;) {
    const dns = await steps.checkDns();
    await throwIfCancelled();
    const verdict = dns.next === 'post' ? await steps.postSigned(dns.checked) : dns;
    if (verdict.next === 'wait') await steps.waitForTurn();
    else if (verdict.next !== 'resolve') return verdict;
  }
}

/** The POST and the journal write cannot be cancelled, so a cancellation during them must be checked for explicitly. */
async function throwIfCancelled(): Promise<void> {
  const scope = CancellationScope.current();
  if (scope.consideredCancelled) await scope.cancelRequested;
}
