export interface RetrySettings {
  initialMs: number;
  maxAttempts: number;
}

const LONGEST_BACKOFF_FACTOR = 16;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

function nominalBackoff(attempt: number, { initialMs }: RetrySettings): number {
  return initialMs * Math.min(2 ** (attempt - 1), LONGEST_BACKOFF_FACTOR);
}

/** The backoff after a failed attempt, or null after the last. `Retry-After` can only lengthen it. */
export function backoffAfter(attempt: number, retry: RetrySettings, retryAfterMs = 0): number | null {
  if (attempt >= retry.maxAttempts) return null;
  return Math.max(nominalBackoff(attempt, retry), Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS));
}

export interface WorkflowRetryPolicy {
  initialInterval: number;
  backoffCoefficient: number;
  maximumInterval: number;
  maximumAttempts: number;
}

/**
 * The policy of a workflow whose first run is attempt `firstAttempt`. Temporal caps even an explicit delay by
 * `maximumInterval`, so that leaves room for `Retry-After`; each run names its exact backoff when it fails.
 */
export function workflowRetryPolicy(firstAttempt: number, retry: RetrySettings): WorkflowRetryPolicy {
  return {
    initialInterval: nominalBackoff(firstAttempt, retry),
    backoffCoefficient: 2,
    maximumInterval: Math.max(retry.initialMs * LONGEST_BACKOFF_FACTOR, LONGEST_RETRY_AFTER_MS),
    // Never 0, which Temporal reads as "for ever".
    maximumAttempts: Math.max(retry.maxAttempts - firstAttempt + 1, 1),
  };
}

/** How often `auto_recover` tries a failing receiver, and how many times: by default each hour, for three days. */
export const probeEveryMs = ({ initialMs }: RetrySettings): number => 60 * initialMs;
export const PROBES_AT_MOST = 72;
