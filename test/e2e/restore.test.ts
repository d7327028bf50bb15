import { randomUUID } from 'node:crypto';
import { afterAll, expect, test } from '@jest/globals';
import { restoredCopyOf } from '../support/database.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

const [stack, temporal] = [new Stack(), new Temporal()];
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

async function newNamespace() {
  const namespace = randomUUID();
  await temporal.client.workflowService.registerNamespace({
    namespace,
    workflowExecutionRetentionPeriod: { seconds: 86_400 as any },
  });
  return namespace;
}

test('a restored dump, with Temporal empty, resumes what was sending, queued and in a backoff', async () => {
  await stack.start({ OLESA_RETRY_INITIAL_MS: '8000', OLESA_MAX_SENDS_PER_RECEIVER: '2' });
  const [hanging, failing] = [await stack.customer(() => undefined), await stack.customer(answering(500))];
  await Promise.all([hanging.account.reportMany(4), failing.account.report()]);
  await Promise.all([hanging.hook.received(2), failing.hook.entry({ attempts: 1 })]);
  await stack.service.stop();
  expect(await stack.sql(`SELECT FROM deliveries WHERE status = 'pending'`)).toHaveLength(5);

  for (const { hook } of [hanging, failing]) hook.server.respond = answering(204);
  const DATABASE_URL = await restoredCopyOf(stack.env.DATABASE_URL!);
  await stack.serve('all', { DATABASE_URL, TEMPORAL_NAMESPACE: await newNamespace() });
  await hanging.hook.holds(4, 'status=succeeded');
  await failing.hook.entry({ status: 'succeeded', attempts: 2 });
});

test('a search attribute of another type stops the start, by name', async () => {
  const namespace = await newNamespace();
  const { operatorService }: any = temporal.client.connection;
  await eventually(() =>
    operatorService.addSearchAttributes({ namespace, searchAttributes: { AccountId: 3 } }),
  );
  const own = await new Stack().prepare({ TEMPORAL_NAMESPACE: namespace });
  await expect(own.serve('api')).rejects.toThrow(/search attribute AccountId is not of type Keyword/);
  await own.stop();
});
