import type { Standing } from '../db/queue/attempt-store.js';
import type { AttemptEnd, AttemptId, AttemptResult } from '../domain/activities.js';
import type { Outcome } from '../domain/outcome.js';
import type { Logger } from '../telemetry/logger.js';
import type { Metrics } from '../telemetry/metrics.js';

/** An attempt must not be made when it already has been, or when its delivery is over. */
export function endWithoutSending(standing: Standing | undefined): AttemptEnd {
  if (standing?.recorded) return { next: 'journal', result: standing.recorded };
  return { next: 'stop', status: standing?.status ?? 'cancelled' };
}

export function isOwed<T extends Standing>(standing: T | undefined): standing is T {
  return standing?.status === 'pending' && !standing.recorded;
}

/** Turns an outcome into an attempt's result, and counts the attempt and writes its one log line. */
export class AttemptLog {
  constructor(
    private readonly log: Logger,
    private readonly metrics: Metrics,
  ) {}

  conclude(attempt: AttemptId, standing: Standing, startedAt: number, outcome: Outcome): AttemptResult {
    const durationMs = Date.now() - startedAt;
    const name = outcome.error ?? 'succeeded';
    this.metrics.attempts.inc({ outcome: name });
    this.metrics.sendSeconds.observe(durationMs / 1000);
    if (attempt.number === 1 && standing.trigger === 'event') {
      this.metrics.firstAttemptSeconds.observe(Math.max(startedAt - standing.createdAt.getTime(), 0) / 1000);
    }
    this.log.info(
      {
        account_id: standing.accountId,
        receiver_id: standing.receiverId,
        run_id: standing.runId,
        event_id: standing.eventId,
        delivery_id: attempt.deliveryId,
        attempt: attempt.number,
        outcome: name,
        http_status: outcome.httpStatus,
        hint: outcome.hint,
        duration_ms: durationMs,
      },
      'attempt',
    );
    return { ...outcome, startedAt, durationMs, recorded: false };
  }
}
