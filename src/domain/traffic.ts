/** Events that were accepted, and deliveries that ended so. */
export interface Traffic {
  accepted: number;
  succeeded: number;
  failed: number;
}

export interface Counted extends Traffic {
  cancelled: number;
}

/** What is wrong slowly, if at all. */
export interface Vitals {
  failingReceivers: number;
  databaseBytes: number;
  oldestTransactionSeconds: number;
  purgeLagSeconds: number;
}
