import type { Stores } from '../../db/stores.js';
import { hasOverdue } from '../../scheduling/backlog.js';

/**
 * Tells the dispatcher of all that waits, in case an announcement was lost. Whatever is overdue goes back in the queue,
 * where the dispatcher learns what became of its workflow.
 */
export async function survey(
  { surveys, claims, leases }: Stores,
  wakeDispatcher: () => void,
  everyMs: number,
): Promise<number> {
  const found = await surveys.take();
  claims.learn(found);
  wakeDispatcher();
  const overdue = found.waiting.filter((waiting) => hasOverdue(waiting, found.now));
  if (overdue.length > 0) await leases.requeueOverdue(overdue.map(({ receiverId }) => receiverId));
  return Math.max(surveys.restMs, everyMs);
}
