import { signedHeaders } from '../crypto/signature.js';
import type { DeliveryActivities } from '../domain/activities.js';
import { DNS_FRESH_MS } from '../domain/deadlines.js';
import { VERSION } from '../telemetry/version.js';
import { endWithoutSending, isOwed } from './attempt-log.js';
import type { DeliveryDependencies } from './dependencies.js';

/** Asks the database last thing before connecting, which is what makes DELETE and a re-run safe. */
export function createPostSigned(dependencies: DeliveryDependencies): DeliveryActivities['postSigned'] {
  const { egress, keyring, attemptLog, sendTimeoutMs } = dependencies;
  const { attempts } = dependencies.stores;
  return async ({ checked, ...attempt }) => {
    const startedAt = Date.now();
    const parcel = await attempts.beginSend(attempt);
    if (!isOwed(parcel)) return endWithoutSending(parcel);

    const { url, body, eventId, receiverId } = parcel;
    const isStale = new URL(url).origin !== checked.origin || Date.now() - checked.checkedAt > DNS_FRESH_MS;
    if (isStale || parcel.leaseLeftMs < sendTimeoutMs) return { next: 'resolve' };

    const secret = keyring.open(parcel.sealedSecret, receiverId);
    const previousSecret = parcel.previousSealedSecret
      ? keyring.open(parcel.previousSealedSecret, receiverId)
      : undefined;
    const headers = {
      'Content-Type': 'application/json',
      'User-Agent': `Olesa-Webhooks/${VERSION}`,
      ...signedHeaders({ eventId, timestamp: Math.floor(Date.now() / 1000), body }, secret, previousSecret),
    };
    const outcome = await egress.post({ url, addresses: checked.addresses, headers, body });

    const result = attemptLog.conclude(attempt, parcel, startedAt, outcome);
    // Throwing now would send again. An unrecorded result travels on, and `writeJournal` records it.
    return { next: 'journal', result: await attempts.record(attempt, result).catch(() => result) };
  };
}
