import { proxyLocalActivities } from '@temporalio/workflow';

/**
 * An activity that cannot reach the database is retried without limit, and uses up none of the delivery's attempts.
 * After the second try it waits on a timer. That ends the workflow task, so any worker can continue the run. The
 * summary labels the activity's marker in the Web UI.
 */
export function local<Activities>(
  summary: string,
  timeoutMs: number,
): ReturnType<typeof proxyLocalActivities<Activities>> {
  return proxyLocalActivities<Activities>({
    summary,
    startToCloseTimeout: timeoutMs,
    retry: { initialInterval: '250 ms', maximumInterval: '5 s' },
    localRetryThreshold: '300 ms',
  });
}
