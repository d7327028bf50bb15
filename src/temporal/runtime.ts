import { DefaultLogger, makeTelemetryFilterString, Runtime } from '@temporalio/worker';
import type { Logger } from '../telemetry/logger.js';

/** Sends the SDK's warnings to our log, and leaves signals to us, since the worker is not the first to stop. */
export function installRuntime(log: Logger): void {
  Runtime.install({
    shutdownSignals: [],
    logger: new DefaultLogger('WARN', ({ level, message, meta }) => {
      // A run that fails is a result, which its history and the attempt's own line already hold.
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
