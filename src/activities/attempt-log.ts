import type { DeliveryState } from '../db/queue/attempt-store.js';
import type { AttemptId, AttemptResult } from '../domain/activities.js';
import type { Problem } from '../domain/problem.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';
import type { Tracing } from '../telemetry/tracing.js';

/** Logs and counts attempts, refused reports and our own faults. Each attempt also gets a span. */
export class AttemptLog {
  constructor(
    private readonly log: Logger,
    private readonly metrics: Metrics,
    private readonly tracing: Tracing,
  ) {}

  made(attempt: AttemptId, delivery: DeliveryState, result: AttemptResult): void {
    const outcome = result.error ?? 'succeeded';
    this.metrics.attempts.inc({ outcome });
    this.metrics.sendSeconds.observe(result.durationMs / 1000);
    if (attempt.number === 1 && delivery.trigger === 'event') {
      this.metrics.firstAttemptSeconds.observe(Math.max(delivery.ageMs, 0) / 1000);
    }
    const fields = {
      account_id: delivery.accountId,
      receiver_id: delivery.receiverId,
      run_id: delivery.runId,
      event_id: delivery.eventId,
      delivery_id: attempt.deliveryId,
      attempt: attempt.number,
      outcome,
      http_status: result.httpStatus,
      hint: result.hint,
    };
    this.log.info({ ...fields, duration_ms: result.durationMs }, 'attempt');
    this.tracing
      .begin('attempt', 'client', delivery.traceparent, result.startedAt)
      .end(fields, result.error !== null);
  }

  /** The problem is safe to log: it names the report's fields, but does not quote their values. */
  reportRefused(ids: object, { code, message }: Problem): void {
    this.metrics.reportsRefused.inc();
    this.log.warn({ ...ids, code, detail: message }, 'A report that came by Temporal was refused');
  }

  ownFault({ deliveryId, number }: AttemptId, err: unknown): void {
    this.metrics.ownFaults.inc();
    this.log.error({ err, delivery_id: deliveryId, attempt: number }, 'A fault of ours holds up a delivery');
  }
}
