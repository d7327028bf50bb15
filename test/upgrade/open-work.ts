/** What any release may leave unfinished. Before the stop, only routes and fields of 0.1.0 may be used here. */
import { expect } from '@jest/globals';
import type { Stack } from '../support/stack.js';
import { eventIn } from '../support/verify.js';
import { type Answer, Customer } from './customer.js';
import { expectFeed } from './feed.js';

/** Leaves work with the old release, and returns what checks it under the new one. */
export type OpenWork = (stack: Stack) => Promise<() => Promise<void>>;

export const SENDS_AT_ONCE = 3;
/** Long enough for a backoff to outlast the old process and the start of the new. */
export const RETRY_AFTER_S = 30;

export const deliveredEvents: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  await customer.report(3);
  await customer.settle();
  return async () => {
    const [entry] = await customer.hook.journal();
    await customer.post(202, `/deliveries/${entry.id}/redeliver`);
    await customer.report(3);
    await customer.audit([...customer.reported, entry.event_id]);
    await expectFeed(customer.account, customer.reported);
  };
};

export const failedEvents: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  customer.answer = () => [500];
  await customer.report(2);
  await customer.settle();
  return async () => {
    customer.answer = () => [204];
    expect(await customer.post(202, '/recover')).toEqual({ deliveries: 2 });
    await customer.audit();
  };
};

/** Their workflows sleep in Temporal. The new worker's first retry fails too, so that it has to set a backoff. */
export const retriesInBackoff: OpenWork = async (stack) => {
  const customer = await Customer.connect(stack);
  customer.answer = () => [503, { 'Retry-After': String(RETRY_AFTER_S) }];
  const ids = await customer.report(SENDS_AT_ONCE);
  await customer.untilNone('attempts = 0');
  customer.answer = () => [customer.requested.length === ids.length + 1 ? 500 : 204];
  return async () => {
    await customer.audit();
    for (const id of ids) {
      const [first, second] = customer.hook.server.requests.filter((request) => eventIn(request).id === id);
      expect(second!.at - first!.at).toBeGreaterThanOrEqual(RETRY_AFTER_S * 1000);
    }
  };
};

/** A receiver that has as many sends under way as it may, and as many queued behind them. */
export async function sendsUnderWay(stack: Stack) {
  const customer = await Customer.connect(stack);
  const held: ((answer: Answer) => void)[] = [];
  customer.answer = () => new Promise((resolve) => held.push(resolve));
  await customer.report(2 * SENDS_AT_ONCE);
  await customer.hook.received(SENDS_AT_ONCE);
  return {
    /** Answers them, the first with a failure, which leaves its retry to the new release. */
    finish() {
      customer.answer = () => [204];
      held.forEach((resolve, index) => resolve([index === 0 ? 500 : 204]));
    },
    /** For when their sender has been killed. */
    abandon() {
      customer.answer = () => [204];
      customer.cutShort.push(...customer.requested);
      expect(customer.cutShort).toHaveLength(SENDS_AT_ONCE);
    },
    check: () => customer.audit(),
  };
}
