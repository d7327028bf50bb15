export interface RetrySettings {
  initialMs: number;
  maxAttempts: number;
}

const LONGEST_BACKOFF_FACTOR = 16;
const LONGEST_RETRY_AFTER_MS = 3_600_000;

/** Jitter keeps deliveries that failed together from all retrying together. */
const MOST_JITTER = 0.1;

export const longestBackoffMs = ({ initialMs }: RetrySettings): number => initialMs * LONGEST_BACKOFF_FACTOR;

/** A test has one attempt. */
export const retryFor = ({ isTest }: { isTest: boolean }, retry: RetrySettings): RetrySettings =>
  isTest ? { ...retry, maxAttempts: 1 } : retry;

function nominalBackoff(attempt: number, retry: RetrySettings): number {
  return Math.min(retry.initialMs * 2 ** (attempt - 1), longestBackoffMs(retry));
}

/**
 * The backoff after a failed attempt, or null after the last attempt. `Retry-After` and the jitter (`chance`, from 0 to
 * 1) can only make it longer.
 */
export function backoffAfter(
  attempt: number,
  retry: RetrySettings,
  retryAfterMs = 0,
  chance = 0,
): number | null {
  if (attempt >= retry.maxAttempts) return null;
  const leastMs = Math.max(nominalBackoff(attempt, retry), Math.min(retryAfterMs, LONGEST_RETRY_AFTER_MS));
  return Math.ceil(leastMs * (1 + MOST_JITTER * chance));
}

export interface WorkflowRetryPolicy {
  initialInterval: number;
  backoffCoefficient: number;
  maximumInterval: number;
  maximumAttempts: number;
}

/**
 * The retry policy of a workflow whose first run is attempt `firstAttempt`. Each run gives its exact backoff when it
 * fails. Temporal caps even that by `maximumInterval`, so the interval leaves room for `Retry-After` and jitter.
 */
export function workflowRetryPolicy(firstAttempt: number, retry: RetrySettings): WorkflowRetryPolicy {
  return {
    initialInterval: nominalBackoff(firstAttempt, retry),
    backoffCoefficient: 2,
    maximumInterval: Math.ceil(Math.max(longestBackoffMs(retry), LONGEST_RETRY_AFTER_MS) * (1 + MOST_JITTER)),
    // Never 0, which Temporal reads as "for ever".
    maximumAttempts: Math.max(retry.maxAttempts - firstAttempt + 1, 1),
  };
}
