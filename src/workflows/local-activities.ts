import { proxyLocalActivities } from '@temporalio/workflow';

/**
 * Activities throw only for the service's own faults. Those are tried again for as long as it takes, without
 * touching a delivery's attempts. The summary names the activity's marker in the Web UI.
 */
export function local<Activities>(
  summary: string,
  timeoutMs: number,
): ReturnType<typeof proxyLocalActivities<Activities>> {
  return proxyLocalActivities<Activities>({
    summary,
    startToCloseTimeout: timeoutMs,
    retry: { initialInterval: '250 ms', maximumInterval: '5 s' },
  });
}
