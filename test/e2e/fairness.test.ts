import type { ServerResponse } from 'node:http';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf, reportFor } from '../support/api.js';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(async () => {
  await stack.prepareMigrated({ OLESA_MAX_SENDS_PER_RECEIVER: '2', OLESA_RETRY_INITIAL_MS: '4000' });
  await Promise.all([stack.serve(), stack.serve()]);
});
afterAll(() => stack.stop());

test('over two processes, hanging retries stay within the cap, delay no one, and wait at no cost', async () => {
  const [seen, held] = [new Set(), [] as ServerResponse[]];
  const { account, hook } = await stack.customer((request, response) => {
    if (seen.has(request.headers['x-olesa-event-id'])) held.push(response);
    else answering(500)(request, response);
    seen.add(request.headers['x-olesa-event-id']);
  });
  await account.reportMany(6);
  await eventually(async () =>
    expect(await stack.sql(`SELECT FROM queue WHERE state = 'available' AND is_retry`)).toHaveLength(4),
  );

  const healthy = await stack.customer();
  await healthy.account.report();
  await healthy.hook.entry({ status: 'succeeded' });
  expect(held).toHaveLength(2);

  hook.server.respond = answering(204);
  for (const response of held) response.writeHead(204).end();
  await eventually(async () => expect(await hook.journal('status=succeeded')).toHaveLength(6));
  expect((await hook.journal()).map(({ attempts }) => attempts)).toEqual([2, 2, 2, 2, 2, 2]);
  expect(hook.server.requests).toHaveLength(12);
});

test('a batch is answered in order, and a bad report fails alone', async () => {
  const { account, hook } = await stack.customer();
  const [good, known] = [reportFor(account.id), await account.report()];
  const runs = [
    good,
    reportFor(account.id, { cost: 1 }),
    good,
    { ...good, status: 'failed' },
    null,
    reportFor(account.id, { run_id: known.run_id }),
    reportFor('no-receivers'),
  ];
  const { results } = await bodyOf(200, stack.platform.post('/v1/platform/runs/batch', { runs }));
  expect(results).toMatchObject([
    { deliveries: 1, duplicate: false },
    { error: { status: 422, code: 'validation_failed', errors: [{ field: 'cost' }] } },
    { event_id: results[0].event_id, deliveries: 0, duplicate: true },
    { error: { status: 409, code: 'status_conflict' } },
    { error: { status: 422 } },
    { event_id: known.event_id, duplicate: true },
    { deliveries: 0, duplicate: false },
  ]);
  expect(await hook.received(2)).toHaveLength(2);
});

testInWorkflowMode('a batch of more than 500 is refused whole, and an empty one is answered', async () => {
  const { account, hook } = await stack.customer();
  const runs = Array.from({ length: 501 }, () => reportFor(account.id));
  const { errors } = await bodyOf(422, stack.platform.post('/v1/platform/runs/batch', { runs }));
  expect(errors).toMatchObject([{ field: 'runs' }]);
  expect(await hook.journal()).toEqual([]);
  expect(await bodyOf(200, stack.platform.post('/v1/platform/runs/batch', { runs: [] }))).toEqual({
    results: [],
  });
});
