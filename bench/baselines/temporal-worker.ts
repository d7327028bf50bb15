/** A worker for the textbook form. For each number on its standard input, it also starts that many empty workflows. */
import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Client } from '@temporalio/client';
import { NativeConnection, Worker } from '@temporalio/worker';
import pMap from 'p-map';
import { AttemptLog } from '../../src/activities/attempt-log.js';
import { createActivities } from '../../src/activities/index.js';
import { readSettings } from '../../src/cli/settings.js';
import { Keyring } from '../../src/crypto/keyring.js';
import { findConnection } from '../../src/db/connection/connection.js';
import { Database } from '../../src/db/connection/database.js';
import { Stores } from '../../src/db/stores.js';
import { Egress } from '../../src/egress/egress.js';
import { createLogger } from '../../src/telemetry/logger.js';
import { Metrics } from '../../src/telemetry/metrics.js';
import { NO_TRACING } from '../../src/telemetry/tracing.js';
import { bundleWorkflows } from '../../src/temporal/bundle.js';

const CALLERS = 32;

const settings = readSettings(process.env);
const { taskQueue } = settings.temporal;
const db = await Database.open(await findConnection(settings.database.main));
const connection = await NativeConnection.connect(settings.temporal.connection);
const worker = await Worker.create({
  connection,
  taskQueue,
  // Bundled as the service's own workflows are, so that the baselines have the same tuning.
  workflowBundle: { code: await bundleWorkflows(fileURLToPath(new URL('workflows.ts', import.meta.url))) },
  activities: createActivities(new Stores(db, settings, () => undefined), {
    egress: new Egress(settings.egress),
    keyring: new Keyring(settings.encryptionKeys),
    attemptLog: new AttemptLog(createLogger('info'), new Metrics(), NO_TRACING),
    sendTimeoutMs: settings.sendTimeoutMs,
    stopping: new AbortController().signal,
  }),
  maxCachedWorkflows: 1_000,
  maxConcurrentWorkflowTaskExecutions: 1_000,
  maxConcurrentWorkflowTaskPolls: 16,
  nonStickyToStickyPollRatio: 0.5,
});
const client = new Client({ connection });

await worker.runUntil(async () => {
  console.log('ready');
  for await (const line of createInterface(process.stdin)) {
    const ids = Array.from({ length: Number(line) }, () => randomUUID());
    await pMap(
      ids,
      (workflowId) => client.workflow.start('Empty', { taskQueue, workflowId, requestEagerStart: true }),
      {
        concurrency: CALLERS,
      },
    );
  }
});
