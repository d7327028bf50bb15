/** What only 0.2.0 and later can leave behind. */
import { expect } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { Customer } from './customer.js';
import { expectFeed } from './feed.js';
import { type OpenWork, RETRY_AFTER_S } from './open-work.js';

export const pausedReceiver: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  await customer.post(200, '/pause');
  await customer.report(3);
  return async () => {
    // A test passes a pause, and so shows that the receiver has been served.
    const { event_id } = await customer.post(202, '/test');
    await customer.hook.entry({ event_id, status: 'succeeded' });
    expect(customer.requested).toEqual([event_id]);
    const waiting = await customer.hook.journal('status=pending');
    expect(waiting.map(({ waiting_for }) => waiting_for)).toEqual(['resume', 'resume', 'resume']);

    await customer.post(200, '/resume');
    await customer.audit([...customer.reported, event_id]);
  };
};

export const throttledReceiver: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  customer.answer = () => [429, { 'Retry-After': String(RETRY_AFTER_S) }];
  await customer.report(1);
  await customer.untilNone('attempts = 0');
  customer.answer = () => [204];
  await customer.report(2);
  await customer.hook.entry({ waiting_for: 'rate_limit' });
  return async () => {
    await customer.audit();
    const [refused, next] = customer.hook.server.requests;
    expect(next!.at - refused!.at).toBeGreaterThanOrEqual(RETRY_AFTER_S * 1000);
    // Three sends are too few for it to be trusted again.
    const throttles = await stack.sql('SELECT throttle FROM throttles WHERE receiver_id = $1', [
      customer.hook.id,
    ]);
    expect(throttles).toMatchObject([{ throttle: { answers: 3 } }]);
  };
};

export const feedCursor: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  await customer.report(3);
  const page = await bodyOf(200, customer.account.api.get('/v1/events?limit=2&wait=20'));
  const read = page.data.map(({ id }: any) => id);
  expect(read).toHaveLength(2);
  await customer.report(2);
  return async () => {
    await customer.report(2);
    const unread = customer.reported.filter((id) => !read.includes(id));
    await expectFeed(customer.account, unread, page.next_cursor);
    await customer.audit();
  };
};

export const storedReply: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  const keyed = stack.as(customer.account.key, { 'Idempotency-Key': 'once' });
  const sendTest = () => bodyOf(202, keyed.post(`${customer.hook.path}/test`, {}));
  const reply = await sendTest();
  return async () => {
    expect(await sendTest()).toEqual(reply);
    await customer.audit([reply.event_id]);
  };
};

/** The upgrade has to read each one's kind from its body, and to tell which of an event's entries is the latest. */
export const undeliveredOfSomeKinds: OpenWork = async (stack) => {
  const kinds = ['a "b"', 'отчёт'];
  const customer = await Customer.connect(stack, { kinds: [...kinds, 'dropped'] });
  const { account, hook } = customer;
  const redeliver = async (eventId: string | undefined) => {
    const [entry] = await hook.journal(`event_id=${eventId}`);
    await customer.post(202, `/deliveries/${entry.id}/redeliver`);
    await customer.settle();
  };

  customer.answer = () => [500];
  const owed = [
    ...(await customer.report(3, { kind: kinds[0], output: '\0' })),
    ...(await customer.report(1, { kind: kinds[1], output: 'ё'.repeat(5_000) })),
  ];
  await customer.report(1, { kind: 'dropped', output: JSON.stringify({ kind: kinds[0] }) });
  await customer.post(202, '/test');
  await customer.settle();
  await redeliver(owed[0]);
  customer.answer = () => [204];
  await redeliver(owed[1]);
  await bodyOf(200, account.api.call('PATCH', hook.path, { kinds }));

  const undelivered = async () => ({
    count: (await bodyOf(200, account.api.get(`${hook.path}/stats`))).undelivered,
    toRecover: (await customer.post(200, '/recover', { dry_run: true })).deliveries,
    entries: (await hook.journal('undelivered=true')).map(({ id }) => id),
  });
  const before = await undelivered();
  expect(before).toMatchObject({ count: 3, toRecover: 3, entries: { length: 3 } });
  return async () => {
    expect(await undelivered()).toEqual(before);
    expect(await customer.post(202, '/recover')).toEqual({ deliveries: 3 });
    await customer.audit(owed);
    expect(await undelivered()).toEqual({ count: 0, toRecover: 0, entries: [] });
  };
};
