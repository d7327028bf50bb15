/** Counts of accepted events, and of deliveries that succeeded or failed. */
export interface Traffic {
  accepted: number;
  succeeded: number;
  failed: number;
}

export interface Counted extends Traffic {
  cancelled: number;
}

/** Signs of problems that build up slowly. */
export interface Vitals {
  failingReceivers: number;
  databaseBytes: number;
  oldestTransactionSeconds: number;
  purgeLagSeconds: number;
}
