import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { TcpProxy } from '../support/tcp-proxy.js';
import { Api, bodyOf } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

let stack: Stack;
let temporal: Temporal;
beforeEach(async () => {
  stack = await new Stack().prepareMigrated({ OLESA_FIRST_ATTEMPT: 'direct', OLESA_RETRY_INITIAL_MS: '300' });
  temporal = new Temporal();
});
afterEach(() => Promise.all([stack.stop(), temporal.close()]));

const temporalUrlOf = async ({ run_id }: any) =>
  (await bodyOf(200, stack.operator.get(`/v1/platform/runs/${run_id}`))).data[0].deliveries[0].temporal_url;

async function through(port: number) {
  const proxy = new TcpProxy(port);
  return { proxy, port: await proxy.listen() };
}

test('a delivery that succeeds at once has no workflow, and one that fails gets one for attempts two to six', async () => {
  await stack.serve('all', { OLESA_RETRY_INITIAL_MS: '100' });
  const { account, hook } = await stack.customer();
  const good = await account.report();
  await hook.entry({ status: 'succeeded' });
  expect(await temporalUrlOf(good)).toBeNull();
  await expect(temporal.delivery(good, hook).describe()).rejects.toThrow(/not found/i);

  hook.server.respond = answering(500);
  const bad = await account.report();
  await hook.entry({ status: 'failed', attempts: 6 });
  const times = hook.server.requests.slice(1).map(({ at }) => at);
  expect(times.slice(1).map((at, n) => at - times[n]! >= 100 * 2 ** n)).toEqual(Array(5).fill(true));
  expect(await temporal.histories(temporal.delivery(bad, hook).workflowId)).toHaveLength(5);
  expect(await temporalUrlOf(bad)).toContain(bad.event_id);
});

test("an operator's cancel, and DELETE, end a workflow that waits out the first backoff", async () => {
  await stack.serve('all', { OLESA_RETRY_INITIAL_MS: '60000' });
  const { account, hook } = await stack.customer(answering(500));
  const workflows = [await account.report(), await account.report()].map((event) =>
    temporal.delivery(event, hook),
  );
  for (const workflow of workflows) await temporal.reaches('RUNNING', workflow);
  await workflows[0]!.cancel();
  await hook.holds(1, 'status=cancelled');
  await hook.disable();
  for (const workflow of workflows) await temporal.reaches('CANCELLED', workflow);
  expect(hook.server.requests).toHaveLength(2);
});

test('while Temporal is down, twice, first attempts go on and the worker stays ready; retries follow its return', async () => {
  const { proxy, port } = await through(Number(process.env.TEST_TEMPORAL_ADDRESS!.split(':')[1]));
  const env = { TEMPORAL_ADDRESS: `127.0.0.1:${port}` };
  const [, worker] = await Promise.all([stack.serve('api', env), stack.serve('worker', env)]);
  const { account, hook } = await stack.customer();
  for (let outage = 1; outage <= 2; outage++) {
    proxy.refuse();
    await eventually(async () =>
      expect(await new Api(() => worker.url, {}).get('/readyz')).toMatchObject({
        status: 200,
        body: { temporal: 'down' },
      }),
    );
    hook.server.respond = answering(500);
    await account.report();
    await hook.entry({ attempts: 1, status: 'pending' });
    hook.server.respond = answering(204);
    await account.reportMany(10);
    await hook.holds(11 * outage - 1, 'status=succeeded');
    proxy.mend();
    await hook.holds(11 * outage, 'status=succeeded');
  }
  expect(hook.server.requests).toHaveLength(24);
  await Promise.all(stack.services.map((service) => service.stop()));
  await proxy.close();
}, 180_000);

test('an API starts the workflows of first attempts only while no sender makes them without', async () => {
  await Promise.all([stack.serve('api'), stack.serve('worker', { OLESA_FIRST_ATTEMPT: 'workflow' })]);
  const { account, hook } = await stack.customer();
  const event = await account.report();
  await temporal.reaches('COMPLETED', temporal.delivery(event, hook));
});

test('with split roles, a backlog behind a cap gets no workflow, however long it has waited', async () => {
  await stack.serve('worker');
  await stack.serve('api');
  const account = await stack.account();
  const hook = await account.connect(await stack.endpoint(), { max_concurrent: 1 });
  await bodyOf(200, account.api.post(`${hook.path}/pause`));
  await account.reportMany(60);
  await stack.sql(`UPDATE queue SET available_at = available_at - interval '1 hour'`);
  await bodyOf(200, account.api.post(`${hook.path}/resume`));
  await hook.holds(60, 'status=succeeded&limit=100');
  expect(await stack.sql('SELECT FROM deliveries WHERE has_workflow')).toEqual([]);
});

test('an outcome that meets a dead database is written when that is back, and the send is not repeated', async () => {
  const url = new URL(stack.env.DATABASE_URL!);
  const { proxy, port } = await through(Number(url.port));
  url.port = String(port);
  const service = await stack.serve('all', { DATABASE_URL: url.href });
  const { account, hook } = await stack.customer((_, response) => {
    proxy.refuse();
    response.writeHead(204).end();
  });
  await account.report();
  await Promise.all([service.printed(/first attempt is held up/), service.printed(/The scan failed/)]);
  await stack.sql('UPDATE queue SET lease_until = now()');
  proxy.mend();
  await hook.entry({ status: 'succeeded', attempts: 1 });
  expect(hook.server.requests).toHaveLength(1);
  await service.stop();
  await proxy.close();
});

test('four processes of both modes keep the caps and the spacing, and send each event once', async () => {
  const modes = ['direct', 'direct', 'workflow', 'workflow'];
  await Promise.all(modes.map((mode) => stack.serve('all', { OLESA_FIRST_ATTEMPT: mode })));
  let [underWay, most] = [0, 0];
  const account = await stack.account();
  const slowly = await stack.endpoint((_, response) => {
    most = Math.max(most, ++underWay);
    setTimeout(() => (underWay--, response.writeHead(204).end()), 30);
  });
  const hooks = [
    await account.connect(slowly, { max_concurrent: 3 }),
    await account.connect(await stack.endpoint(), { max_per_minute: 600 }),
  ];
  await account.reportMany(40);
  for (const hook of hooks) await hook.holds(40, 'status=succeeded');

  expect([most <= 3, ...hooks.map(({ server }) => server.requests.length)]).toEqual([true, 40, 40]);
  const starts = await stack.sql('SELECT started_at FROM attempts WHERE receiver_id = $1 ORDER BY 1', [
    hooks[1]!.id,
  ]);
  // Slots are 100 ms apart, and a send may be 250 ms late for its slot. Every pair is checked, so four at once fail.
  const times: number[] = starts.map(({ started_at }) => started_at.getTime());
  const gains = times.flatMap((first, n) => times.slice(n).map((at, slots) => slots * 100 - (at - first)));
  expect(Math.max(...gains)).toBeLessThanOrEqual(250);
});
