import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { reportFor } from '../support/api.js';
import { dumpOf } from '../support/database.js';
import { startReceiver, type Receiver } from '../support/receiver.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal, textOf } from '../support/temporal.js';
import { eventIn, isSignedWith } from '../support/verify.js';

const stack = new Stack();
const temporal = new Temporal();
let proxy: Receiver;

beforeAll(async () => {
  proxy = await startReceiver();
  const url = `http://127.0.0.1:${proxy.port}`;
  await stack.start({ HTTPS_PROXY: url, https_proxy: url, ALL_PROXY: url, NODE_USE_ENV_PROXY: '1' });
});
afterAll(() => Promise.all([stack.stop(), temporal.close(), proxy.close()]));

test('a report becomes one signed POST, in the published form', async () => {
  const { account, hook } = await stack.customer();
  const finished = new Date();
  const { event_id, run_id } = await account.report({
    output: 'Done',
    cost: '0.0100',
    finished_at: finished,
  });

  const [request] = await hook.received(1);
  const createdAt = `${finished.toISOString().slice(0, 19)}+00:00`;
  expect(request!.body.toString()).toBe(
    `{"id":"${event_id}","type":"agent.run.succeeded","created_at":"${createdAt}","data":{"run_id":"${run_id}",` +
      `"kind":"research","status":"succeeded","output":"Done","output_truncated":false,"error":null,"cost":"0.0100"}}`,
  );
  expect(request).toMatchObject({ method: 'POST', url: '/hook', servername: hook.server.name });
  expect(request!.headers).toMatchObject({
    host: `${hook.server.name}:${hook.server.port}`,
    'content-type': 'application/json',
    'content-length': String(request!.body.length),
    'user-agent': expect.stringMatching(/^Olesa-Webhooks\/\d+\.\d+\.\d+$/),
    'x-olesa-event-id': event_id,
  });
  expect(request!.headers['transfer-encoding']).toBeUndefined();
  const timestamp = Number(request!.headers['x-olesa-timestamp']);
  expect(timestamp).toBeGreaterThanOrEqual(Math.floor(finished.getTime() / 1000));
  expect(timestamp).toBeLessThanOrEqual(request!.at / 1000);
  expect(await isSignedWith(hook.secret, request!)).toBe(true);
  expect(await isSignedWith(hook.secret.slice('whsec_'.length), request!)).toBe(false);
  expect(proxy.connections).toBe(0);

  const time = expect.stringMatching(/^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00$/);
  expect(await hook.entry({ status: 'succeeded' })).toMatchObject({
    event_id,
    event_type: 'agent.run.succeeded',
    run_id,
    attempts: 1,
    http_status: 204,
    error: null,
    created_at: time,
    last_attempt_at: time,
    next_attempt_at: null,
  });
});

test("each of the account's receivers gets the same bytes under its own secret, and no one else's does", async () => {
  const { account, hook } = await stack.customer();
  const second = await account.connect(await stack.endpoint());
  const stranger = await stack.customer();
  expect(await account.report({ status: 'no_signal' })).toMatchObject({ deliveries: 2, duplicate: false });

  const [[one], [two]] = await Promise.all([hook.received(1), second.received(1)]);
  expect(two!.body).toEqual(one!.body);
  expect(eventIn(one)).toMatchObject({
    type: 'agent.run.no_signal',
    data: { output: null, error: null, cost: '0' },
  });
  expect(await isSignedWith(second.secret, two!)).toBe(true);
  expect(await isSignedWith(hook.secret, two!)).toBe(false);
  expect(await stranger.hook.journal()).toEqual([]);
});

test.each([
  ['text outside ASCII', 'Отчёт ñ 😀\u2028.', 'Отчёт ñ 😀\u2028.', false],
  ['exactly the limit', '😀'.repeat(32_000), '😀'.repeat(32_000), false],
  ['an emoji on the limit', `${'x'.repeat(31_999)}😀tail`, `${'x'.repeat(31_999)}😀`, true],
  ['NUL', 'a\u0000b', 'a\u0000b', false],
  ['a lone surrogate', 'a\ud83d', 'a\ufffd', false],
  ['nothing', '', '', false],
])('output with %s', async (_, output, delivered, output_truncated) => {
  const { account, hook } = await stack.customer();
  const { run_id, event_id } = await account.report({ output });

  const [request] = await hook.received(1);
  expect(eventIn(request).data).toMatchObject({ output: delivered, output_truncated });
  expect(await isSignedWith(hook.secret, request!)).toBe(true);
  expect((await account.api.get(`/v1/runs/${run_id.toUpperCase()}`)).body).toEqual({
    run_id,
    event_id,
    kind: 'research',
    status: 'succeeded',
    output: output.toWellFormed(),
    error: null,
    cost: '0',
    finished_at: eventIn(request).created_at,
  });
});

test('output sent as escapes is delivered as plain UTF-8', async () => {
  const { account, hook } = await stack.customer();
  const json = JSON.stringify(reportFor(account.id, { output: '@' })).replace('@', '\\u044f'.repeat(32_000));
  expect((await stack.platform.post('/v1/platform/runs', json)).status).toBe(202);
  expect((await hook.received(1))[0]!.body.toString()).toContain(`"${'я'.repeat(32_000)}"`);
});

test('the same report twenty times at once makes one event and one delivery', async () => {
  const { account, hook } = await stack.customer();
  const { run_id } = reportFor(account.id);
  const replies = await Promise.all(Array.from({ length: 20 }, () => account.report({ run_id })));

  expect(new Set(replies.map((reply) => reply.event_id)).size).toBe(1);
  expect(replies.filter((reply) => !reply.duplicate)).toMatchObject([{ deliveries: 1 }]);
  expect(replies.filter((reply) => reply.duplicate && reply.deliveries === 0)).toHaveLength(19);
  await hook.entry({ status: 'succeeded' });
  expect(await hook.journal()).toHaveLength(1);
  expect(hook.server.requests).toHaveLength(1);

  const conflict = await stack.platform.post(
    '/v1/platform/runs',
    reportFor(account.id, { run_id, status: 'failed' }),
  );
  expect(conflict).toMatchObject({ status: 409, body: { code: 'status_conflict' } });
});

test('nothing is sent retroactively, compared in whole seconds', async () => {
  const { account, hook } = await stack.customer();
  const connected = Date.parse((await account.api.get(hook.path)).body.created_at);
  expect(await account.report({ finished_at: new Date(connected - 1) })).toMatchObject({ deliveries: 0 });
  expect(await account.report({ finished_at: new Date(connected) })).toMatchObject({ deliveries: 1 });
});

test('the default policy, read back from a started workflow, gives six attempts from one minute', async () => {
  const { account, hook } = await stack.customer(answering(500));
  const event = await account.report();
  const entry = await hook.entry({ attempts: 1 });
  expect(entry).toMatchObject({ status: 'pending', http_status: 500, error: 'http_status' });
  expect(Date.parse(entry.next_attempt_at) - Date.parse(entry.last_attempt_at)).toBeGreaterThanOrEqual(
    60_000,
  );

  const workflow = temporal.delivery(event, hook);
  const [first] = await temporal.histories(workflow.workflowId);
  const started = first.events[0].workflowExecutionStartedEventAttributes;
  expect(started.workflowType.name).toBe('DeliverWebhook');
  expect(started.retryPolicy).toMatchObject({ backoffCoefficient: 2, maximumAttempts: 6 });
  expect(Number(started.retryPolicy.initialInterval.seconds)).toBe(60);
  expect(Number(started.retryPolicy.maximumInterval.seconds)).toBeGreaterThanOrEqual(16 * 60);
  const attributes = (await workflow.describe()).typedSearchAttributes.getAll();
  expect(Object.fromEntries(attributes.map(({ key, value }) => [key.name, value]))).toMatchObject({
    AccountId: account.id,
    ReceiverId: hook.id,
    EventId: event.event_id,
    RunUuid: event.run_id,
  });
});

test('no secret, key, report or path reaches a log or a history, and no plain secret the database', async () => {
  const account = await stack.account();
  const server = await stack.endpoint((_, response) => response.writeHead(200).end('PRIVATE-REPLY'));
  const hook = await account.connect({ ...server, url: `${server.url}/PRIVATE-PATH?t=PRIVATE-QUERY` });
  const event = await account.report({
    status: 'failed',
    output: 'PRIVATE-OUTPUT',
    error: { stack: 'PRIVATE-STACK' },
  });
  await temporal.reaches('COMPLETED', temporal.delivery(event, hook));

  expect(eventIn(server.requests[0]).data.error).toBe('agent_failed');
  expect(server.requests[0]!.body.toString()).not.toContain('PRIVATE-STACK');
  const history = textOf(await temporal.histories(temporal.delivery(event, hook).workflowId));
  const dump = await dumpOf(stack.env.DATABASE_URL!);
  expect(history).toContain(`POST to https://${server.name}`);
  expect(dump).toContain('PRIVATE-OUTPUT');
  expect(stack.logs().filter((line) => line.event_id === event.event_id)).toMatchObject([
    { msg: 'attempt', attempt: 1, outcome: 'succeeded', http_status: 200, receiver_id: hook.id },
  ]);

  const secrets = [hook.secret.slice(6), account.key, stack.platformToken, stack.env.OLESA_ENCRYPTION_KEYS!];
  for (const text of [...secrets, 'PRIVATE-']) expect(history + stack.service.output).not.toContain(text);
  for (const text of [...secrets, 'PRIVATE-STACK', 'PRIVATE-REPLY']) expect(dump).not.toContain(text);
});
