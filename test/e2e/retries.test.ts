import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal, textOf } from '../support/temporal.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const FIRST_PAUSE_MS = 100;
const stack = new Stack();
const temporal = new Temporal();

beforeAll(() =>
  stack.start({
    OLESA_RETRY_INITIAL_MS: String(FIRST_PAUSE_MS),
    OLESA_SEND_TIMEOUT_MS: '2000',
    OLESA_BLOCKED_CIDRS: '127.0.0.2/32',
    NODE_TLS_REJECT_UNAUTHORIZED: '0',
    NODE_NO_WARNINGS: '1',
  }),
);
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

const outcomesOf = (event: any) =>
  stack
    .logs()
    .filter((line) => line.event_id === event.event_id)
    .map((line) => line.outcome);

testInWorkflowMode.concurrent(
  'a failing receiver gets six attempts, with pauses that double, each a run of one workflow',
  async () => {
    const { account, hook } = await stack.customer(answering(410));
    const event = await account.report();
    const entry = await hook.entry({ status: 'failed' });
    expect(entry).toMatchObject({
      attempts: 6,
      http_status: 410,
      error: 'http_status',
      next_attempt_at: null,
    });

    const workflow = temporal.delivery(event, hook);
    await temporal.reaches('FAILED', workflow);
    const { requests } = hook.server;
    expect(requests).toHaveLength(6);
    for (const [index, request] of requests.entries()) {
      expect(request.body).toEqual(requests[0]!.body);
      expect(await isSignedWith(hook.secret, request)).toBe(true);
      const pause = request.at - (requests[index - 1]?.at ?? 0);
      expect(pause).toBeGreaterThanOrEqual(FIRST_PAUSE_MS * 2 ** (index - 1));
    }
    expect(requests[5]!.headers['x-olesa-timestamp']).not.toBe(requests[0]!.headers['x-olesa-timestamp']);
    // One look-up when it was connected, and one for each attempt.
    expect(
      stack.dns.queries.filter(({ name, type }) => name === hook.server.name && type === 'A'),
    ).toHaveLength(7);

    const runs = await temporal.histories(workflow.workflowId);
    expect(runs).toHaveLength(6);
    const lines = stack.logs().filter((line) => JSON.stringify(line).includes(event.event_id));
    expect(lines.map((line) => line.attempt)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(textOf(runs[2])).toMatch(
      /Attempt 3 of 6 failed: http_status 410 \(path_not_found\)\. Next at \d{4}-/,
    );
    expect(textOf(runs[5])).toContain('No attempts are left.');
  },
);

test.concurrent('a redirect is a failure, and is never followed', async () => {
  const target = await stack.endpoint();
  const { account, hook } = await stack.customer(answering(307, { Location: target.url }));
  await account.report();
  expect(await hook.entry({ status: 'failed' })).toMatchObject({ error: 'redirect', http_status: 307 });
  expect(target.connections).toBe(0);
});

test.concurrent('a name that is missing for a while is retried until it is found', async () => {
  const { account, hook } = await stack.customer();
  stack.dns.set(hook.server.name, 'nxdomain');
  const event = await account.report();
  expect(await hook.entry({ error: 'dns_error' })).toMatchObject({ http_status: null });
  stack.dns.set(hook.server.name, ['127.0.0.1']);
  expect(await hook.entry({ status: 'succeeded' })).toMatchObject({ error: null, http_status: 204 });
  expect(outcomesOf(event)[0]).toBe('dns_error');
  expect(hook.server.requests).toHaveLength(1);
});

test.concurrent('a name that moves to a forbidden address between attempts is not dialled', async () => {
  const { account, hook } = await stack.customer();
  const forbidden = await stack.endpoint(undefined, { host: '127.0.0.2', port: hook.server.port });
  hook.server.respond = (request, response) => {
    stack.dns.set(hook.server.name, ['127.0.0.2']);
    answering(500)(request, response);
  };
  await account.report();
  expect(await hook.entry({ status: 'failed' })).toMatchObject({ attempts: 6, error: 'address_blocked' });
  expect(hook.server.requests).toHaveLength(1);
  expect(forbidden.connections).toBe(0);
});

test.concurrent(
  'a bad certificate gets nothing, even when the environment turns verification off',
  async () => {
    const tls = await stack.authority.issue(['*.example.test'], 'self-signed');
    const { account, hook } = await stack.customer(undefined, { tls });
    await account.report();
    expect(await hook.entry({ status: 'failed' })).toMatchObject({ attempts: 6, error: 'tls_error' });
    expect(hook.server.requests).toEqual([]);
  },
);

test.concurrent('a receiver that says nothing times out, with one POST for the attempt', async () => {
  const { account, hook } = await stack.customer(() => (hook.server.respond = answering(200)));
  const event = await account.report();
  expect(await hook.entry({ status: 'succeeded' })).toMatchObject({ attempts: 2 });
  expect(outcomesOf(event)).toEqual(['timeout', 'succeeded']);
  expect(hook.server.requests).toHaveLength(2);
});

test('ten receivers whose DNS never answers do not hold up another', async () => {
  const { account, hook } = await stack.customer();
  const server = await stack.endpoint();
  const silent = await Promise.all(Array.from({ length: 10 }, () => account.connect(server)));
  stack.dns.set(server.name, 'silent');
  const event = await account.report();

  await hook.entry({ status: 'succeeded' });
  await eventually(() => expect(outcomesOf(event).length).toBeGreaterThanOrEqual(11));
  expect(outcomesOf(event).slice(0, 11)).toEqual(['succeeded', ...silent.map(() => 'dns_error')]);
});
