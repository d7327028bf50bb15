import { readFileSync } from 'node:fs';
import { afterAll, afterEach, beforeEach, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

let stack: Stack;
const temporal = new Temporal();

beforeEach(async () => {
  stack = await new Stack().prepareMigrated({ OLESA_TEMPORAL_UI_URL: 'https://temporal.example.test/' });
});
afterEach(() => stack.stop());
afterAll(() => temporal.close());

const status = () => bodyOf(200, stack.operator.get('/v1/platform/status'));

test('the status and the metrics tell our backlog from sends and backoffs', async () => {
  await stack.serve('api');
  const { account } = await stack.customer(answering(500));
  await account.connect(await stack.endpoint(() => undefined));
  await account.connect(await stack.endpoint());
  await account.report();
  await eventually(async () => expect((await status()).oldest_due_seconds).toBeGreaterThan(0));
  expect(await status()).toMatchObject({ due: 3, sending: 0, waiting_retry: 0 });

  const worker = await stack.serve('worker');
  await eventually(async () =>
    expect(await status()).toMatchObject({
      due: 0,
      oldest_due_seconds: 0,
      oldest_unsent_seconds: 0,
      sending: 1,
      waiting_retry: 1,
      held: 0,
    }),
  );
  const headers = { Authorization: `Bearer ${stack.operatorToken}` };
  const metrics = await (await fetch(`${worker.url}/metrics`, { headers })).text();
  expect(metrics.split('\n')).toEqual(
    expect.arrayContaining([
      'olesa_attempts_total{outcome="succeeded"} 1',
      'olesa_attempts_total{outcome="http_status"} 1',
      'olesa_send_seconds_count 2',
      'olesa_report_to_first_attempt_seconds_count 2',
      'olesa_backlog{state="waiting_retry"} 1',
      'olesa_dependency_up{dependency="worker"} 1',
    ]),
  );
  expect(metrics).not.toContain(account.id);
  const alerts = readFileSync(new URL('../../deploy/alerts.yml', import.meta.url), 'utf8');
  for (const name of alerts.match(/olesa_\w+/g)!) expect(metrics).toContain(`# TYPE ${name} `);

  expect((await fetch(`${worker.url}/readyz`)).status).toBe(200);
  expect((await fetch(`${worker.url}/v1/platform/status`, { headers })).status).toBe(404);
  for (const path of ['/metrics', '/v1/platform/status'])
    expect((await account.api.get(path)).status).toBe(401);
});

test("a run's look-up shows each account's deliveries, and why a receiver was skipped", async () => {
  await stack.serve();
  const { account, hook } = await stack.customer();
  const disabled = await account.connect(hook.server);
  await disabled.disable();
  const { run_id, event_id } = await account.report({ output: 'PRIVATE' });
  const later = await account.connect(hook.server);
  const other = await stack.account();
  await other.report({ run_id });
  await eventually(() => temporal.delivery({ event_id }, hook).describe());

  const { data } = await bodyOf(200, stack.operator.get(`/v1/platform/runs/${run_id.toUpperCase()}`));
  expect(data).toMatchObject([
    {
      account_id: account.id,
      event_id,
      deliveries: [
        {
          receiver_id: hook.id,
          workflow_id: `deliver:${event_id}:${hook.id}`,
          temporal_url: `https://temporal.example.test/namespaces/default/workflows/deliver%3A${event_id}%3A${hook.id}`,
        },
      ],
      skipped: [
        { receiver_id: disabled.id, reason: 'disabled' },
        { receiver_id: later.id, reason: 'connected_after_run' },
      ],
    },
    { account_id: other.id, deliveries: [], skipped: [] },
  ]);
  expect(JSON.stringify(data)).not.toContain('PRIVATE');
  expect(await bodyOf(200, stack.platform.get(`/v1/platform/runs/${event_id}`))).toEqual({ data: [] });
});

test("erasing an account cancels its workflows and leaves no trace, and touches no one else's data", async () => {
  await stack.serve();
  const [gone, kept] = [await stack.customer(answering(500)), await stack.customer(answering(500))];
  const event = await gone.account.report();
  await kept.account.report();
  await eventually(() => temporal.delivery(event, gone.hook).describe());

  for (let n = 0; n < 2; n++)
    await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${gone.account.id}`));
  await temporal.reaches('CANCELLED', temporal.delivery(event, gone.hook));
  await eventually(async () => {
    const dump = await dumpOf(stack.env.DATABASE_URL!);
    for (const id of [gone.account.id, gone.hook.id, event.event_id]) expect(dump).not.toContain(id);
  });
  expect((await gone.account.api.get('/v1/webhooks')).status).toBe(401);
  expect(await kept.hook.journal()).toMatchObject([{ status: 'pending' }]);
});
