import { leaseMs } from '../domain/deadlines.js';
import type { SendCaps } from '../domain/delivery.js';
import type { AuditLine } from '../domain/audit.js';
import type { RetrySettings } from '../domain/retry-policy.js';
import { ErasureStore } from './accounts/erasure-store.js';
import { ReportWorkflowStore } from './accounts/report-workflow-store.js';
import { Announcer } from './announcements/announcer.js';
import { ApiKeyStore } from './accounts/api-key-store.js';
import { AuditLogger } from './audit/audit-logger.js';
import { AuditStore } from './audit/audit-store.js';
import type { Database } from './connection/database.js';
import { EventErasureStore } from './events/event-erasure-store.js';
import { EventTypeStore } from './events/event-type-store.js';
import { EventStore } from './events/event-store.js';
import { FeedStore } from './events/feed-store.js';
import { FollowUpStore } from './receivers/follow-up-store.js';
import { HoldStore } from './receivers/hold-store.js';
import { ImportStore } from './receivers/import-store.js';
import { InstallationStore } from './installation-store.js';
import { Counter } from './journal/counter.js';
import { TraceStore } from './journal/trace-store.js';
import { OverviewStore } from './receivers/overview-store.js';
import { SearchStore } from './search-store.js';
import { JournalStore } from './journal/journal-store.js';
import { TrafficStore } from './journal/traffic-store.js';
import { PortalSessionStore } from './accounts/portal-session-store.js';
import { PurgeStore } from './retention/purge-store.js';
import { AttemptStore } from './queue/attempt-store.js';
import { CancellationOutbox } from './queue/cancellation-outbox.js';
import { CancellationStore } from './queue/cancellation-store.js';
import { ClaimStore } from './queue/claim-store.js';
import { EndingStore } from './queue/ending-store.js';
import { ExpiryStore } from './queue/expiry-store.js';
import { InstantLeases } from './queue/instant-leases.js';
import { LeaseStore } from './queue/lease-store.js';
import { LineStore } from './queue/line-store.js';
import { ProcessStore } from './queue/process-store.js';
import { ScanStore } from './queue/scan-store.js';
import { ReportStore } from './events/report-store.js';
import { HealthStore } from './receivers/health-store.js';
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
  readonly auditLogger: AuditLogger;
  readonly cancellationOutbox: CancellationOutbox;
  readonly cancellations: CancellationStore;
  readonly claims: ClaimStore;
  readonly counter: Counter;
  readonly endings: EndingStore;
  readonly erasures: ErasureStore;
  readonly eventErasures: EventErasureStore;
  readonly eventTypes: EventTypeStore;
  readonly events: EventStore;
  readonly expiry: ExpiryStore;
  readonly feed: FeedStore;
  readonly followUps: FollowUpStore;
  readonly holds: HoldStore;
  readonly imports: ImportStore;
  readonly installation: InstallationStore;
  readonly instantLeases: InstantLeases;
  readonly journal: JournalStore;
  readonly leases: LeaseStore;
  readonly lines: LineStore;
  readonly overviews: OverviewStore;
  readonly portalSessions: PortalSessionStore;
  readonly purge: PurgeStore;
  readonly receivers: ReceiverStore;
  readonly redeliveries: RedeliveryStore;
  readonly replies: ReplyStore;
  readonly reports: ReportStore;
  readonly reportWorkflows: ReportWorkflowStore;
  readonly processes: ProcessStore;
  readonly scans: ScanStore;
  readonly search: SearchStore;
  readonly traces: TraceStore;
  readonly traffic: TrafficStore;

  constructor(
    db: Database,
    { retentionDays, caps, retry, sendTimeoutMs }: StoreSettings,
    log: (line: AuditLine) => void,
  ) {
    // Give this only to stores that run no slow query for an API request. Such a query could delay the sends.
    const sending = db.forSending();
    const announcer = new Announcer(sending);
    const health = new HealthStore(sending, announcer, retry);
    this.announcer = announcer;
    this.installation = new InstallationStore(db);

    this.apiKeys = new ApiKeyStore(db);
    this.audit = new AuditStore(db);
    this.auditLogger = new AuditLogger(db, log);
    this.erasures = new ErasureStore(db, announcer);
    this.portalSessions = new PortalSessionStore(db);
    this.replies = new ReplyStore(db);
    this.reportWorkflows = new ReportWorkflowStore(db);

    this.eventErasures = new EventErasureStore(db, announcer);
    this.eventTypes = new EventTypeStore(db);
    this.events = new EventStore(db);
    this.feed = new FeedStore(db);
    this.leases = new LeaseStore(sending, announcer, { caps, retry }, leaseMs(sendTimeoutMs));
    this.instantLeases = new InstantLeases(this.leases, { caps, retry }, leaseMs(sendTimeoutMs));
    this.reports = new ReportStore(db, announcer, this.instantLeases, retentionDays);

    this.attempts = new AttemptStore(sending);
    this.cancellations = new CancellationStore(db, announcer);
    this.cancellationOutbox = new CancellationOutbox(db);
    this.claims = new ClaimStore(sending, leaseMs(sendTimeoutMs));
    this.endings = new EndingStore(sending, announcer, health, retry);
    this.expiry = new ExpiryStore(db, announcer, health, retentionDays);
    this.lines = new LineStore(db);
    this.processes = new ProcessStore(sending, announcer);
    this.scans = new ScanStore(db);

    this.counter = new Counter(db);
    this.traces = new TraceStore(db);
    this.overviews = new OverviewStore(db);
    this.search = new SearchStore(db);
    this.journal = new JournalStore(db);
    this.traffic = new TrafficStore(db, retentionDays);
    this.purge = new PurgeStore(db, retentionDays);
    this.redeliveries = new RedeliveryStore(db, announcer);

    this.followUps = new FollowUpStore(db, health, this.redeliveries);
    this.holds = new HoldStore(db, announcer);
    this.imports = new ImportStore(db, announcer);
    this.receivers = new ReceiverStore(db, announcer, this.cancellations);
  }
}
