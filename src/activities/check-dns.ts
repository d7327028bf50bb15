import type { DeliveryActivities } from '../domain/activities.js';
import { DNS_TIMEOUT_MS } from '../domain/deadlines.js';
import { endWithoutSending, isOwed } from './attempt-log.js';
import type { DeliveryDependencies } from './dependencies.js';

/** Makes sure of a turn long enough for a whole attempt, then finds the addresses that may be dialled. */
export function createCheckDns(dependencies: DeliveryDependencies): DeliveryActivities['checkDns'] {
  const { egress, attemptLog, sendTimeoutMs } = dependencies;
  const { attempts, turns } = dependencies.stores;
  return async (attempt) => {
    const standing = await attempts.standing(attempt);
    if (!isOwed(standing)) return endWithoutSending(standing);

    if (standing.leaseLeftMs < DNS_TIMEOUT_MS + sendTimeoutMs) {
      const turn = await turns.take(attempt.deliveryId);
      if (turn === 'queued') return { next: 'wait' };
      if (!turn) return endWithoutSending(await attempts.standing(attempt));
    }

    const startedAt = Date.now();
    const answer = await egress.resolve(standing.url);
    if ('failure' in answer) {
      return { next: 'journal', result: attemptLog.conclude(attempt, standing, startedAt, answer.failure) };
    }
    const { origin } = new URL(standing.url);
    return { next: 'post', checked: { origin, addresses: answer.addresses, checkedAt: Date.now() } };
  };
}
