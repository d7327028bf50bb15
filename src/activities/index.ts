import type { DeliveryActivities } from '../domain/activities.js';
import { createCheckDns } from './check-dns.js';
import type { DeliveryDependencies } from './dependencies.js';
import { createPostSigned } from './post-signed.js';
import { createWriteJournal } from './write-journal.js';

export function createActivities(dependencies: DeliveryDependencies): DeliveryActivities {
  return {
    checkDns: createCheckDns(dependencies),
    postSigned: createPostSigned(dependencies),
    writeJournal: createWriteJournal(dependencies),
  };
}
