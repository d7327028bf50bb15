/** Carries out a restore plan. Every step is safe to repeat. */
import type { RestoreStore } from '../db/audit/restore-store.js';
import type { Stores } from '../db/stores.js';
import { type LoggedEntry, REPLAY } from '../domain/audit.js';
import { Problem } from '../domain/problem.js';
import type { Plan, Step, StepAction } from './plan.js';

export const REPEATED_HOLD_REASON = 'Placed again by a restore. The log does not have its reason.';

const REPEAT: Record<StepAction, (stores: Stores, step: Step) => Promise<unknown>> = {
  'api_key.revoked': ({ apiKeys }, { accountId, id }) => apiKeys.revoke(accountId, id, REPLAY),
  'links.ended': ({ portalSessions }, { accountId }) => portalSessions.endAll(accountId, REPLAY),
  'receiver.disabled': ({ receivers }, step) => receivers.disable(step, REPLAY),
  'receiver.paused': ({ receivers }, step) =>
    receivers.pause(step, step.until ? new Date(step.until) : null, REPLAY),
  'receiver.resumed': ({ receivers }, step) => receivers.resume(step, REPLAY),
  'run.erased': ({ eventErasures }, { accountId, id }) => eventErasures.eraseRun(accountId, id, REPLAY),
  'event.erased': ({ eventErasures }, { accountId, id }) => eventErasures.eraseEvent(accountId, id, REPLAY),
  'account.erased': ({ erasures }, { accountId }) => erasures.erase(accountId, REPLAY),
  'event_type.deleted': ({ eventTypes }, { id }) => eventTypes.delete(id, REPLAY),
};

/** Returns the steps that the database refused because their subject is missing or disabled. */
export async function applySteps(stores: Stores, steps: Step[]): Promise<Set<Step>> {
  const refused = new Set<Step>();
  for (const step of steps) {
    await REPEAT[step.action](stores, step).catch((error: unknown) => {
      if (!(error instanceof Problem && ['not_found', 'receiver_disabled'].includes(error.code))) throw error;
      refused.add(step);
    });
  }
  return refused;
}

/** The backup may have been taken during an earlier restore's hold. This restore then uses that hold, and keeps it. */
export async function applyHolds(
  store: RestoreStore,
  { holdsToPlace, holdsToLift }: Pick<Plan, 'holdsToPlace' | 'holdsToLift'>,
  ownHoldId: string,
): Promise<void> {
  for (const hold of holdsToPlace) await store.placeHold({ ...hold, reason: REPEATED_HOLD_REASON });
  for (const id of holdsToLift) if (id !== ownHoldId) await store.liftHold(id);
}

/**
 * An erasure deletes all of an account's entries except the newest erasure entry. So erasure entries are put back
 * before the steps, and the other entries after them. An entry of 0.3.0 has no actor. It is put back only if it
 * disabled a receiver, because an import must know that.
 */
export function entriesToPutBack(
  { entries }: Plan,
  unnumbered: Set<string>,
): { before: LoggedEntry[]; after: LoggedEntry[] } {
  const known = entries.filter(
    ({ entry, action }) => !unnumbered.has(entry) || action === 'receiver.disabled',
  );
  return {
    before: known.filter(({ action }) => action === 'account.erased'),
    after: known.filter(({ action }) => action !== 'account.erased'),
  };
}
