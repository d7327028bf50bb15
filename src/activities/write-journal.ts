import type { AttemptId, AttemptResult, DeliveryActivities, JournalState } from '../domain/activities.js';
import { backoffAfter, type RetrySettings } from '../domain/retry-policy.js';
import type { DeliveryDependencies } from './dependencies.js';

/** Brings the journal entry up to date with an attempt, or with a cancellation. */
export function createWriteJournal({ stores }: DeliveryDependencies): DeliveryActivities['writeJournal'] {
  const { attempts } = stores;

  async function finish(
    attempt: AttemptId,
    result: AttemptResult,
    retry: RetrySettings,
  ): Promise<JournalState> {
    const { retryAfterMs } = result.recorded ? result : await attempts.record(attempt, result);
    return attempts.finish(attempt, backoffAfter(attempt.number, retry, retryAfterMs));
  }

  return async ({ result, retry, ...attempt }) => {
    if (result !== 'cancelled') return finish(attempt, result, retry);

    // A run that is cancelled on its way through a second time may already have sent.
    const recorded = (await attempts.standing(attempt))?.recorded;
    if (recorded) await finish(attempt, recorded, retry);
    return attempts.cancel(attempt.deliveryId);
  };
}
