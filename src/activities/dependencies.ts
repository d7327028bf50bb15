import type { Keyring } from '../crypto/keyring.js';
import type { Stores } from '../db/stores.js';
import type { Egress } from '../egress/egress.js';
import type { AttemptLog } from './attempt-log.js';

export interface DeliveryDependencies {
  stores: Stores;
  egress: Egress;
  keyring: Keyring;
  attemptLog: AttemptLog;
  sendTimeoutMs: number;
}
