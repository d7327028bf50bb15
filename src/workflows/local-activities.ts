import { proxyLocalActivities } from '@temporalio/workflow';

/**
 * An activity that cannot reach the database is tried again for as long as it takes, without touching a delivery's
 * attempts. After the second try it waits on a timer, which ends the workflow task, so that any worker can go on.
 * The summary names the activity's marker in the Web UI.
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
