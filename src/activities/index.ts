import type { DeliveryActivities, ReportActivities } from '../domain/activities.js';
import { createAcceptReport } from './accept-report.js';
import { createCheckDns } from './check-dns.js';
import type { DeliveryDependencies } from './dependencies.js';
import { createPostSigned } from './post-signed.js';
import { createWriteJournal } from './write-journal.js';

export function createActivities(dependencies: DeliveryDependencies): DeliveryActivities & ReportActivities {
  return {
    acceptReport: createAcceptReport(dependencies),
    checkDns: createCheckDns(dependencies),
    postSigned: createPostSigned(dependencies),
    writeJournal: createWriteJournal(dependencies),
  };
}
