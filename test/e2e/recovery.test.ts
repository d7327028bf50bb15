import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { testInWorkflowMode } from '../support/modes.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { isSignedWith } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
const temporal = new Temporal();
/** Keeps a delivery pending for the rest of the test. */
const busy = answering(503, { 'Retry-After': '600' });

beforeAll(() => stack.start({ OLESA_RETRY_INITIAL_MS: '20' }));
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

const bodiesOf = (requests: { body: Buffer }[]) => requests.map(({ body }) => body.toString()).sort();

test('after an outage past the last attempt, three concurrent recovers bring each event exactly once more', async () => {
  const { account, hook } = await stack.customer(answering(502));
  await account.reportMany(3);
  await bodyOf(202, account.api.post(`${hook.path}/test`));
  await hook.holds(4, 'status=failed');
  const during = hook.server.requests.splice(0).filter(({ body }) => !body.includes('webhook_test'));
  const failing = await bodyOf(200, account.api.get(hook.path));
  expect(failing).toMatchObject({ last_success_at: null, failing_since: expect.any(String) });

  hook.server.respond = answering(204);
  const recover = () => bodyOf(202, account.api.post(`${hook.path}/recover`));
  const replies = await Promise.all([recover(), recover(), recover()]);
  expect(replies.reduce<number>((sum, { deliveries }) => sum + Number(deliveries), 0)).toBe(3);
  const recovered = await hook.holds(3, 'status=succeeded');
  expect(await recover()).toEqual({ deliveries: 0 });
  expect(bodiesOf(hook.server.requests)).toEqual([...new Set(bodiesOf(during))]);

  const { hours } = await bodyOf(200, account.api.get(`${hook.path}/stats`));
  const total = (kind: string) => hours.reduce((sum: number, hour: any) => sum + Number(hour[kind]), 0);
  expect([hours.length, total('succeeded'), total('failed')]).toEqual([24, 3, 3 * 6 + 1]);

  const [again, first] = await hook.journal(`event_id=${recovered[0].event_id}`);
  expect(first).toMatchObject({ trigger: 'event', attempts: 6, redelivered_as: again.id });
  expect(again).toMatchObject({ trigger: 'manual', attempts: 1, redelivered_as: null });
  expect(await bodyOf(200, account.api.get(hook.path))).toMatchObject({
    last_success_at: expect.any(String),
    last_failure_at: failing.last_failure_at,
    failing_since: null,
  });
});

test("a redelivery is retried under an id that ends in the delivery's own", async () => {
  const { account, hook } = await stack.customer(answering(502));
  await account.report();
  await hook.holds(1, 'status=failed');

  await bodyOf(202, account.api.post(`${hook.path}/recover`));
  const [again] = await hook.holds(2, 'status=failed');
  expect(again).toMatchObject({ trigger: 'manual', attempts: 6 });
  await temporal.reaches('FAILED', temporal.delivery(again, { id: `${hook.id}:${again.id}` }));
});

test('a receiver that replaces another recovers what was pending there', async () => {
  const { account, hook: old } = await stack.customer();
  await account.report();
  await old.entry({ status: 'succeeded' });
  old.server.respond = busy;
  const missed = [await account.report(), await account.report()].map(({ event_id }) => event_id);
  await old.received(2);

  const hook = await account.connect(await stack.endpoint());
  await account.report();
  await hook.received(1);
  await old.disable();
  const recover = () => bodyOf(202, account.api.post(`${hook.path}/recover`, { from_receiver_id: old.id }));
  expect(await recover()).toEqual({ deliveries: 2 });
  expect(await recover()).toEqual({ deliveries: 0 });

  await hook.holds(3, 'status=succeeded');
  expect(
    hook.server.requests
      .slice(1)
      .map(({ headers }) => headers['x-olesa-event-id'])
      .sort(),
  ).toEqual(missed.sort());
  expect(await isSignedWith(hook.secret, hook.server.requests[2]!)).toBe(true);
});

test('one entry is redelivered with the same bytes, but not while its event is pending', async () => {
  const { account, hook } = await stack.customer();
  await account.report();
  const first = await hook.entry({ status: 'succeeded' });
  hook.server.respond = busy;
  const redeliver = () => account.api.post(`${hook.path}/deliveries/${first.id}/redeliver`);

  const [made, refused] = (await Promise.all([redeliver(), redeliver()])).sort((a, b) => a.status - b.status);
  expect(made).toMatchObject({
    status: 202,
    body: { event_id: first.event_id, trigger: 'manual', attempts: 0 },
  });
  expect(refused).toMatchObject({ status: 409, body: { code: 'delivery_pending' } });
  expect(new Set(bodiesOf(await hook.received(2))).size).toBe(1);
});

testInWorkflowMode.each([
  ['seconds', 429, () => '600', 600],
  ['a date', 503, () => new Date(Date.now() + 1_201_000).toUTCString(), 1_200],
  ['a day', 503, () => '86400', 3_600],
])('Retry-After as %s lengthens the pause that Temporal holds', async (_, status, value, seconds) => {
  const { account, hook } = await stack.customer((request, response) =>
    answering(status, { 'Retry-After': value() })(request, response),
  );
  const workflow = temporal.delivery(await account.report(), hook);
  const entry = await hook.entry({ attempts: 1 });
  const journalled = (Date.parse(entry.next_attempt_at) - Date.parse(entry.last_attempt_at)) / 1000;
  const held = await eventually(async () => {
    const [, second] = await temporal.histories(workflow.workflowId);
    return Number(second.events[0].workflowExecutionStartedEventAttributes.firstWorkflowTaskBackoff.seconds);
  });
  // Times are in whole seconds, and a backoff gets up to a tenth more.
  for (const pause of [journalled, held]) {
    expect(pause).toBeGreaterThanOrEqual(seconds - 5);
    expect(pause).toBeLessThanOrEqual(1.1 * seconds + 5);
  }
});

testInWorkflowMode(
  "bad ranges, unknown types, other accounts' ids and disabled receivers are refused, and change nothing",
  async () => {
    const [{ account, hook }, other] = [await stack.customer(), await stack.customer()];
    const disabled = await account.connect(await stack.endpoint(busy));
    await Promise.all([account.report(), other.account.report()]);
    const [own, theirs] = [
      await hook.entry({ status: 'succeeded' }),
      await other.hook.entry({ status: 'succeeded' }),
    ];
    const cancelled = await disabled.entry({ attempts: 1 });
    await disabled.disable();
    const snapshot = () =>
      stack.sql('SELECT *, (SELECT count(*) FROM deliveries) FROM receivers ORDER BY id');
    const before = await snapshot();

    const [early, late] = ['2026-01-01T00:00:00Z', '2026-01-02T00:00:00Z'];
    const refusals: [string, string, object | undefined][] = [
      ['validation_failed', `POST ${hook.path}/recover`, { since: late, until: early }],
      ['validation_failed', `POST ${hook.path}/recover`, { since: '2026-01-01', until: late }],
      ['validation_failed', `POST ${hook.path}/recover`, { from: disabled.id }],
      ['validation_failed', `POST ${hook.path}/test`, { event_type: 'agent.run.started' }],
      ['validation_failed', `POST ${hook.path}/rotate-secret`, { grace_seconds: 604_801 }],
      ['validation_failed', `POST ${hook.path}/rotate-secret`, { grace_seconds: '60' }],
      ['validation_failed', `POST ${hook.path}/deliveries/${own.id}/redeliver`, { force: true }],
      ['validation_failed', `PATCH ${hook.path}`, { event_types: [] }],
      ['validation_failed', `PATCH ${hook.path}`, { event_types: ['webhook.test'] }],
      ['validation_failed', `PATCH ${hook.path}`, { description: 'a\u0000' }],
      [
        'validation_failed',
        `PATCH ${hook.path}`,
        { description: 'fine', url: 'https://u:p@hooks.example.test/' },
      ],
      ['not_found', `POST ${hook.path}/recover`, { from_receiver_id: other.hook.id }],
      ['not_found', `POST ${hook.path}/recover`, { from_receiver_id: 'nonsense' }],
      ['not_found', `POST ${hook.path}/deliveries/${theirs.id}/redeliver`, undefined],
      ['not_found', `GET ${hook.path}/deliveries/${theirs.id}`, undefined],
      ['not_found', `GET ${hook.path}/deliveries/${randomUUID()}`, undefined],
    ];
    for (const [code, { path }, entry] of [
      ['not_found', other.hook, theirs],
      ['receiver_disabled', disabled, cancelled],
    ]) {
      refusals.push([code, `PATCH ${path}`, { description: 'x' }]);
      for (const action of ['test', 'recover', 'rotate-secret', `deliveries/${entry.id}/redeliver`]) {
        refusals.push([code, `POST ${path}/${action}`, undefined]);
      }
    }
    for (const [code, route, body] of refusals) {
      const [method, path] = route.split(' ');
      expect([route, body, (await account.api.call(method!, path!, body)).body.code]).toEqual([
        route,
        body,
        code,
      ]);
    }
    expect(await snapshot()).toEqual(before);
  },
);
