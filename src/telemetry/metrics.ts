import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { Backlog } from '../domain/delivery.js';
import { ATTEMPT_ERRORS } from '../domain/outcome.js';
import type { Counted, Vitals } from '../domain/traffic.js';

const SECONDS = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300];

const VITALS: Record<keyof Vitals, { name: string; help: string }> = {
  failingReceivers: { name: 'olesa_receivers_failing', help: 'Active receivers whose last attempt failed.' },
  databaseBytes: { name: 'olesa_database_bytes', help: "The size of the service's database." },
  oldestTransactionSeconds: {
    name: 'olesa_oldest_transaction_seconds',
    help: 'The age of the oldest open transaction in that database.',
  },
  purgeLagSeconds: {
    name: 'olesa_purge_lag_seconds',
    help: 'How far the oldest finished delivery is past its retention.',
  },
};

/** This process's Prometheus metrics. No label names an account, a receiver or a run. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly registers = [this.registry];

  readonly attempts = new Counter({
    name: 'olesa_attempts_total',
    help: 'Attempts made by this process, by outcome.',
    labelNames: ['outcome'],
    registers: this.registers,
  });
  readonly ownFaults = new Counter({
    name: 'olesa_own_faults_total',
    help: 'Times that a fault of this process, other than a database outage, held up a delivery.',
    registers: this.registers,
  });
  readonly reportsRefused = new Counter({
    name: 'olesa_reports_refused_total',
    help: 'Reports and events that this process has refused for what they say, by HTTP or by Temporal.',
    registers: this.registers,
  });
  readonly sendSeconds = new Histogram({
    name: 'olesa_send_seconds',
    help: "From an attempt's start to its outcome.",
    buckets: SECONDS,
    registers: this.registers,
  });
  readonly firstAttemptSeconds = new Histogram({
    name: 'olesa_report_to_first_attempt_seconds',
    help: 'From accepting a report to the start of the first attempt.',
    buckets: SECONDS,
    registers: this.registers,
  });
  readonly httpSeconds = new Histogram({
    name: 'olesa_http_request_seconds',
    help: 'Requests to this process, by route and status.',
    labelNames: ['method', 'route', 'status'],
    buckets: SECONDS.slice(0, -2),
    registers: this.registers,
  });
  private readonly accepted = new Counter({
    name: 'olesa_events_accepted_total',
    help: 'Events that were accepted. One process counts each, so sum over all.',
    registers: this.registers,
  });
  private readonly deliveries = new Counter({
    name: 'olesa_deliveries_total',
    help: 'Deliveries that have ended, by status. One process counts each, so sum over all.',
    labelNames: ['status'],
    registers: this.registers,
  });
  private readonly vitals = Object.entries(VITALS).map(
    ([vital, described]) =>
      [vital as keyof Vitals, new Gauge({ ...described, registers: this.registers })] as const,
  );
  private readonly postgresFault = new Gauge({
    name: 'olesa_postgres_fault',
    help: 'Present while this process cannot use PostgreSQL, with the reason.',
    labelNames: ['reason'],
    registers: this.registers,
  });
  private readonly backlog = new Gauge({
    name: 'olesa_backlog',
    help: 'Pending deliveries of the whole service, by state.',
    labelNames: ['state'],
    registers: this.registers,
  });
  private readonly held = new Gauge({
    name: 'olesa_held',
    help: 'Deliveries that wait for a resume, a hold or a rate limit, by reason.',
    labelNames: ['reason'],
    registers: this.registers,
  });
  private readonly oldestDue = new Gauge({
    name: 'olesa_oldest_due_seconds',
    help: 'How long the oldest due delivery has waited.',
    registers: this.registers,
  });
  private readonly oldestUnsent = new Gauge({
    name: 'olesa_oldest_unsent_seconds',
    help: 'The longest wait of an event that has had no attempt, at a receiver that answered lately.',
    registers: this.registers,
  });
  private readonly dependencyUp = new Gauge({
    name: 'olesa_dependency_up',
    help: 'Whether this process can use a dependency.',
    labelNames: ['dependency'],
    registers: this.registers,
  });

  constructor() {
    collectDefaultMetrics({ register: this.registry });
    for (const outcome of ['succeeded', ...ATTEMPT_ERRORS]) this.attempts.inc({ outcome }, 0);
    this.count({ accepted: 0, succeeded: 0, failed: 0, cancelled: 0 });
  }

  count({ accepted, ...ended }: Counted): void {
    this.accepted.inc(accepted);
    for (const [status, count] of Object.entries(ended)) this.deliveries.inc({ status }, count);
  }

  /** A gauge whose value could not be read is left out, because a zero would look healthy. */
  render(
    { backlog, vitals }: { backlog?: Backlog; vitals?: Vitals },
    dependencies: Record<string, string | undefined>,
    postgresFault?: string,
  ): Promise<string> {
    this.backlog.reset();
    this.held.reset();
    this.postgresFault.reset();
    if (postgresFault) this.postgresFault.set({ reason: postgresFault }, 1);
    this.oldestDue.remove();
    this.oldestUnsent.remove();
    for (const [vital, gauge] of this.vitals) {
      if (vitals) gauge.set(vitals[vital]);
      else gauge.remove();
    }
    if (backlog) {
      const { oldest_due_seconds, oldest_unsent_seconds, held, ...counts } = backlog;
      this.oldestDue.set(oldest_due_seconds);
      this.oldestUnsent.set(oldest_unsent_seconds);
      for (const [state, count] of Object.entries(counts)) this.backlog.set({ state }, count);
      for (const [reason, count] of Object.entries(held)) this.held.set({ reason }, count);
    }
    for (const [dependency, state] of Object.entries(dependencies)) {
      if (state) this.dependencyUp.set({ dependency }, Number(state === 'up'));
    }
    return this.registry.metrics();
  }
}
