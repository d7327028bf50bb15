import { leaseMs } from '../domain/deadlines.js';
import type { SendCaps } from '../domain/delivery.js';
import { ApiKeyStore } from './api-key-store.js';
import { AttemptStore } from './queue/attempt-store.js';
import { CancellationStore } from './queue/cancellation-store.js';
import type { Database } from './database.js';
import { EventStore } from './event-store.js';
import { InvestigationStore } from './investigation-store.js';
import { JournalStore } from './journal-store.js';
import { PortalSessionStore } from './portal-session-store.js';
import { ReceiverStore } from './receiver-store.js';
import { RedeliveryStore } from './redelivery-store.js';
import { RemovalStore } from './removal-store.js';
import { TurnStore } from './queue/turn-store.js';

export interface StoreSettings {
  retentionDays: number;
  caps: SendCaps;
  sendTimeoutMs: number;
}

export class Stores {
  readonly apiKeys: ApiKeyStore;
  readonly attempts: AttemptStore;
  readonly cancellations: CancellationStore;
  readonly events: EventStore;
  readonly investigation: InvestigationStore;
  readonly journal: JournalStore;
  readonly portalSessions: PortalSessionStore;
  readonly receivers: ReceiverStore;
  readonly redeliveries: RedeliveryStore;
  readonly removal: RemovalStore;
  readonly turns: TurnStore;

  constructor(db: Database, { retentionDays, caps, sendTimeoutMs }: StoreSettings) {
    this.apiKeys = new ApiKeyStore(db);
    this.attempts = new AttemptStore(db);
    this.cancellations = new CancellationStore(db);
    this.events = new EventStore(db, retentionDays);
    this.investigation = new InvestigationStore(db);
    this.journal = new JournalStore(db);
    this.portalSessions = new PortalSessionStore(db);
    this.receivers = new ReceiverStore(db, this.cancellations);
    this.redeliveries = new RedeliveryStore(db);
    this.removal = new RemovalStore(db, this.receivers, retentionDays);
    this.turns = new TurnStore(db, caps, leaseMs(sendTimeoutMs));
  }
}
