/** Records what this version stores, for later versions to open: `npx tsx test/compatibility/record.ts`. */
import { execFileSync } from 'node:child_process';
import { mkdir, writeFile } from 'node:fs/promises';
import type { ServerResponse } from 'node:http';
import { hostname } from 'node:os';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { VERSION } from '../../src/telemetry/version.js';
import { reportFor } from '../support/api.js';
import { OwnServers } from '../support/own-servers.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

const folder = `test/fixtures/${VERSION}`;
// Not recursive: a version's fixtures are never recorded twice.
await mkdir(folder);
const servers = await new OwnServers().start();
const settings = {
  OLESA_RETRY_INITIAL_MS: '3000',
  OLESA_RETRY_MAX_ATTEMPTS: '2',
  OLESA_MAX_SENDS_PER_RECEIVER: '1',
};
const stack = await new Stack().prepare(
  { TEMPORAL_ADDRESS: servers.temporal.address, ...settings },
  servers.postgres.url,
);
await stack.serve();
const temporal = new Temporal(servers.temporal.address);

async function record(
  name: string,
  workflow: { workflowId: string; result(): Promise<unknown> },
): Promise<void> {
  await workflow.result().catch(() => undefined);
  for (const [index, history] of (await temporal.histories(workflow.workflowId)).entries()) {
    const json = historyToJSON(history).replaceAll(process.cwd(), '').replaceAll(`@${hostname()}`, '@host');
    await writeFile(`${folder}/${name}-${index + 1}.history.json`, `${JSON.stringify(JSON.parse(json))}\n`);
  }
}

function completion(workflowId: string, report?: object) {
  const options = { taskQueue: stack.env.OLESA_TASK_QUEUE!, workflowId };
  return report
    ? temporal.client.workflow.signalWithStart('RunCompletion', {
        ...options,
        signal: 'runCompleted',
        signalArgs: [report],
      })
    : temporal.client.workflow.start('RunCompletion', options);
}

const silent = await completion('silent');
await record('report-accepted', await completion('accepted', reportFor('signals')));
const asArgument = {
  taskQueue: stack.env.OLESA_TASK_QUEUE!,
  workflowId: 'argument',
  args: [reportFor('signals')],
};
await record('report-as-argument', await temporal.client.workflow.start('RunCompletion', asArgument));
await record('report-invalid', await completion('invalid', {}));

const { account, hook } = await stack.customer();
const succeeded = await account.report({ output: 'Отчёт\u0000' });
await hook.entry({ status: 'succeeded' });
await record('succeeded', temporal.delivery(succeeded, hook));

hook.server.respond = answering(500);
const failed = await account.report({ status: 'failed' });
await hook.entry({ status: 'failed' });
await record('failed', temporal.delivery(failed, hook));

const paused = temporal.delivery(await account.report(), hook);
await hook.entry({ attempts: 1 });
await paused.cancel();
await record('cancelled-in-pause', paused);

// A retry finds the receiver's one turn taken by a send that is then cancelled.
const waiting = temporal.delivery(await account.report(), hook);
await hook.entry({ attempts: 1, status: 'pending' });
const held: ServerResponse[] = [];
hook.server.respond = (_, response) => held.push(response);
const sending = temporal.delivery(await account.report(), hook);
await eventually(
  async () =>
    (
      await stack.sql(
        `SELECT attempts FROM deliveries JOIN queue ON delivery_id = id WHERE state = 'available' AND queue.has_workflow`,
      )
    )[0].attempts,
);
await sending.cancel();
hook.server.respond = answering(204);
held[0]!.writeHead(500).end();
await record('cancelled-in-send', sending);
await record('waited-for-turn', waiting);
await record('no-report', silent);

hook.server.respond = answering(503);
await account.report();
await hook.entry({ attempts: 1, status: 'pending' });
const journal = await hook.journal();
await stack.service.stop();

const dump = execFileSync('pg_dump', ['--inserts', '--no-owner', stack.env.DATABASE_URL!]).toString();
await writeFile(
  `${folder}/database.sql`,
  dump.replace(/^(--|\\|SET transaction_timeout).*\n/gm, '').replace(/\n{2,}/g, '\n'),
);
const facts = {
  encryptionKey: stack.env.OLESA_ENCRYPTION_KEYS,
  apiKey: account.key,
  receiver: { id: hook.id, secret: hook.secret },
  run: { run_id: succeeded.run_id, output: 'Отчёт\u0000' },
  journal,
};
await writeFile(`${folder}/facts.json`, `${JSON.stringify(facts, null, 2)}\n`);

await Promise.all([stack.stop(), temporal.close()]);
await servers.stop();
