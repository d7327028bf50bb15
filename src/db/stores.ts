import { leaseMs } from '../domain/deadlines.js';
import type { SendCaps } from '../domain/delivery.js';
import { probeEveryMs, type RetrySettings } from '../domain/retry-policy.js';
import type { Trail } from '../domain/trail.js';
import { ErasureStore } from './accounts/erasure-store.js';
import { ReportWorkflowStore } from './accounts/report-workflow-store.js';
import { Announcer } from './connection/announcer.js';
import { ApiKeyStore } from './accounts/api-key-store.js';
import { AuditStore } from './accounts/audit-store.js';
import type { Database } from './connection/database.js';
import { EventStore } from './events/event-store.js';
import { FeedStore } from './events/feed-store.js';
import { FollowUpStore } from './receivers/follow-up-store.js';
import { HoldStore } from './receivers/hold-store.js';
import { ImportStore } from './receivers/import-store.js';
import { InvestigationStore } from './journal/investigation-store.js';
import { JournalStore } from './journal/journal-store.js';
import { PortalSessionStore } from './accounts/portal-session-store.js';
import { PurgeStore } from './retention/purge-store.js';
import { AttemptStore } from './queue/attempt-store.js';
import { BacklogStore } from './queue/backlog-store.js';
import { CancellationStore } from './queue/cancellation-store.js';
import { TurnStore } from './queue/turn-store.js';
import { ReceiverStore } from './receivers/receiver-store.js';
import { RedeliveryStore } from './journal/redelivery-store.js';
import { ReplyStore } from './accounts/reply-store.js';

export interface StoreSettings {
  retentionDays: number;
  caps: SendCaps;
  retry: RetrySettings;
  sendTimeoutMs: number;
}

export class Stores {
  readonly announcer: Announcer;
  readonly apiKeys: ApiKeyStore;
  readonly attempts: AttemptStore;
  readonly audit: AuditStore;
  readonly backlog: BacklogStore;
  readonly cancellations: CancellationStore;
  readonly erasures: ErasureStore;
  readonly events: EventStore;
  readonly feed: FeedStore;
  readonly followUps: FollowUpStore;
  readonly holds: HoldStore;
  readonly imports: ImportStore;
  readonly investigation: InvestigationStore;
  readonly journal: JournalStore;
  readonly portalSessions: PortalSessionStore;
  readonly purge: PurgeStore;
  readonly receivers: ReceiverStore;
  readonly redeliveries: RedeliveryStore;
  readonly replies: ReplyStore;
  readonly reportWorkflows: ReportWorkflowStore;
  readonly turns: TurnStore;

  constructor(db: Database, { retentionDays, caps, retry, sendTimeoutMs }: StoreSettings, write: Trail) {
    const trail: Trail = (entry) => db.afterCommit(() => write(entry));
    const announcer = new Announcer(db);
    this.announcer = announcer;
    this.apiKeys = new ApiKeyStore(db, trail);
    this.attempts = new AttemptStore(db, announcer, probeEveryMs(retry));
    this.audit = new AuditStore(db);
    this.backlog = new BacklogStore(db);
    this.cancellations = new CancellationStore(db, announcer, retentionDays);
    this.events = new EventStore(db, announcer, retentionDays);
    this.feed = new FeedStore(db);
    this.holds = new HoldStore(db, announcer, trail);
    this.imports = new ImportStore(db, announcer, trail);
    this.investigation = new InvestigationStore(db);
    this.journal = new JournalStore(db);
    this.portalSessions = new PortalSessionStore(db, trail);
    this.receivers = new ReceiverStore(db, announcer, this.cancellations, trail);
    this.redeliveries = new RedeliveryStore(db, announcer);
    this.followUps = new FollowUpStore(db, announcer, this.redeliveries, probeEveryMs(retry));
    this.erasures = new ErasureStore(db, announcer, trail);
    this.purge = new PurgeStore(db, retentionDays);
    this.replies = new ReplyStore(db);
    this.reportWorkflows = new ReportWorkflowStore(db);
    this.turns = new TurnStore(db, announcer, caps, leaseMs(sendTimeoutMs));
  }
}
