import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(async () => {
  await stack.start({ OLESA_RETRY_MAX_ATTEMPTS: '1' });
  await stack.serve('api');
});
afterAll(() => stack.stop());

const look = (path: string) => bodyOf(200, stack.operator.get(`/v1/platform/${path}`));

async function summed(metric: string): Promise<number> {
  const headers = { Authorization: `Bearer ${stack.operatorToken}` };
  const pages = await Promise.all(
    stack.services.map(async ({ url }) => (await fetch(`${url}/metrics`, { headers })).text()),
  );
  return pages.reduce((sum, page) => sum + Number(page.split(`\n${metric} `)[1]!.split('\n')[0]), 0);
}

test('two processes count each event and delivery once, and no test, notice or duplicate', async () => {
  const { account, hook: healthy } = await stack.customer();
  const [failing, gone] = [
    await account.connect(await stack.endpoint(answering(500))),
    await account.connect(await stack.endpoint(answering(500))),
  ];
  const test = await bodyOf(202, account.api.post(`${healthy.path}/test`));
  const { run_id } = await account.report();
  await account.report({ run_id });
  await account.reportMany(2);
  const counted = (last_hour: object, failing_receivers: number) =>
    eventually(async () =>
      expect(await look('status')).toMatchObject({ last_hour, failing_receivers, senders: { running: 1 } }),
    );
  await counted({ accepted: 3, succeeded: 3, failed: 6 }, 2);

  await gone.disable();
  await account.report();
  await counted({ accepted: 4, succeeded: 4, failed: 7 }, 1);
  const { data } = await look('stats');
  expect([
    data.length,
    data.reduce((sum: number, { failed }: { failed: number }) => sum + failed, 0),
  ]).toEqual([24, 7]);
  await eventually(async () =>
    expect(
      await Promise.all(
        ['olesa_events_accepted_total', 'olesa_deliveries_total{status="failed"}'].map(summed),
      ),
    ).toEqual([4, 7]),
  );
  expect((await stack.operator.get('/metrics')).body).toMatch(
    /^olesa_receivers_failing 1$[^]*^olesa_purge_lag_seconds 0$/m,
  );

  expect((await look('receivers?failing=true')).data).toMatchObject([{ id: failing.id, undelivered: 4 }]);
  expect((await look('receivers?failing=false&host=example.test')).data).toMatchObject([
    { id: healthy.id, undelivered: 0 },
  ]);
  expect((await look(`receivers?host=${healthy.server.name.slice(1)}`)).data).toEqual([]);
  expect((await look(`runs?event_id=${test.event_id}`)).data).toMatchObject([
    { event_type: 'webhook.test', skipped: [] },
  ]);
});
