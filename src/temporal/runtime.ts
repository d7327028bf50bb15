import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { Logger } from '../telemetry/logger.js';

/** Sends the SDK's warnings to our log. We handle signals ourselves, because the worker is not the first to stop. */
export function installRuntime(log: Logger): void {
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger('WARN', ({ level, message, meta }) => {
      // A failed run is an expected result, which its history and the attempt's log line already record.
      if (message === 'Workflow failed') return;
      const { workflowId, activityType, error } = (meta ?? {}) as Record<string, unknown>;
      const fields = { source: 'temporal', workflow_id: workflowId, activity: activityType, err: error };
      log[level === 'ERROR' ? 'error' : 'warn'](fields, message);
    }),
    telemetryOptions: {
      logging: { filter: makeTelemetryFilterString({ core: 'WARN', other: 'ERROR' }), forward: {} },
    },
  });
}
