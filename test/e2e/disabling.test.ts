import type { ServerResponse } from 'node:http';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
const temporal = new Temporal();

beforeAll(() => stack.start());
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

/** A delivery whose POST has arrived and is not yet answered. */
async function sendUnderWay() {
  const held: ServerResponse[] = [];
  const { account, hook } = await stack.customer((_, response) => held.push(response));
  const workflow = temporal.delivery(await account.report(), hook);
  await hook.received(1);
  return { hook, workflow, answer: (status: number) => held[0]!.writeHead(status).end() };
}

async function inPause() {
  const { account, hook } = await stack.customer(answering(500));
  const workflow = temporal.delivery(await account.report(), hook);
  await eventually(async () => expect(await temporal.histories(workflow.workflowId)).toHaveLength(2));
  return { account, hook, workflow };
}

testInWorkflowMode(
  'DELETE during a pause cancels the delivery and its workflow, and keeps the journal',
  async () => {
    const { account, hook, workflow } = await inPause();
    await hook.disable();

    expect(await hook.journal()).toMatchObject([
      { status: 'cancelled', attempts: 1, http_status: 500, next_attempt_at: null },
    ]);
    await temporal.reaches('CANCELLED', workflow);
    expect(hook.server.requests).toHaveLength(1);
    expect(await account.report()).toMatchObject({ deliveries: 0 });
  },
);

test.each([
  [204, 'succeeded'],
  [500, 'cancelled'],
])('DELETE during a send lets it finish: %i is journalled as %s', async (http_status, status) => {
  const { hook, workflow, answer } = await sendUnderWay();
  await hook.disable();
  await eventually(async () => expect(await stack.sql('SELECT FROM owed_cancellations')).toEqual([]));
  answer(http_status);

  expect(await hook.entry({ attempts: 1 })).toMatchObject({ status, http_status, next_attempt_at: null });
  expect(hook.server.requests).toHaveLength(1);
  if (stack.env.OLESA_FIRST_ATTEMPT === 'direct') return;
  await temporal.reaches('CANCELLED', workflow);
  expect(await temporal.histories(workflow.workflowId)).toHaveLength(1);
});

test('DELETE racing reports leaves nothing pending', async () => {
  const account = await stack.account();
  const server = await stack.endpoint(answering(500));
  for (let round = 0; round < 10; round++) {
    const hook = await account.connect(server);
    const early = Array.from({ length: round }, () => account.report());
    const disabled = hook.disable();
    const replies = await Promise.all([...early, account.report(), account.report()]);
    await disabled;

    const journal = await hook.journal();
    // One that finished before the DELETE and came after it has an entry too.
    const journalled = journal.map(({ event_id }) => event_id);
    expect(
      replies.filter(({ deliveries, event_id }) => deliveries === 1 && !journalled.includes(event_id)),
    ).toEqual([]);
    expect(journal.filter(({ status }) => status !== 'cancelled')).toEqual([]);
  }
});

testInWorkflowMode("an operator's cancel of a workflow in a pause makes the delivery cancelled", async () => {
  const { hook, workflow } = await inPause();
  await workflow.cancel();
  expect(await hook.entry({ status: 'cancelled' })).toMatchObject({ attempts: 1, next_attempt_at: null });
  await temporal.reaches('CANCELLED', workflow);
});

testInWorkflowMode(
  "an operator's cancel of a workflow in a send journals the attempt, and no retry follows",
  async () => {
    const { hook, workflow, answer } = await sendUnderWay();
    await workflow.cancel();
    answer(503);
    expect(await hook.entry({ status: 'cancelled' })).toMatchObject({ attempts: 1, http_status: 503 });
    await temporal.reaches('CANCELLED', workflow);
    expect(hook.server.requests).toHaveLength(1);
  },
);
