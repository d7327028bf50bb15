import type { ServerResponse } from 'node:http';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const SEND_TIMEOUT_MS = 5_000;
const EVENTS = 5;
const stack = new Stack();

beforeAll(() => stack.start({ OLESA_SEND_TIMEOUT_MS: String(SEND_TIMEOUT_MS) }));
afterAll(() => stack.stop());

/** Stops the service, does `meanwhile`, and lets the service go on once `ms` have passed. */
async function freeze(ms: number, meanwhile?: () => void) {
  const until = Date.now() + ms;
  stack.service.child.kill('SIGSTOP');
  try {
    meanwhile?.();
    await eventually(() => expect(Date.now()).toBeGreaterThan(until));
  } finally {
    stack.service.child.kill('SIGCONT');
  }
}

const hang = () => undefined;

test('a reply that came during a freeze counts, and a receiver that had not answered loses no attempt', async () => {
  const held: ServerResponse[] = [];
  const answered = await stack.customer((_request, response) => held.push(response));
  const silent = await stack.customer(hang);
  await Promise.all([answered.account.reportMany(EVENTS), silent.account.report()]);
  await Promise.all([answered.hook.received(EVENTS), silent.hook.received(1)]);

  silent.hook.server.respond = answering(204);
  await freeze(SEND_TIMEOUT_MS + 500, () => {
    // Late enough that the service has stopped, and cannot read the replies before its timers are overdue.
    setTimeout(() => held.forEach((response) => response.writeHead(204).end()), 500);
  });

  expect(await answered.hook.holds(EVENTS, 'status=succeeded')).toMatchObject(
    Array(EVENTS).fill({ attempts: 1 }),
  );
  expect(await silent.hook.entry({ status: 'succeeded' })).toMatchObject({ attempts: 1 });
  expect([answered, silent].map(({ hook }) => hook.server.requests.length)).toEqual([EVENTS, 2]);
  expect(await stack.sql('SELECT fault FROM processes')).toEqual([{ fault: null }]);
});

test('a freeze that ends before the deadline uses no attempt, and the real timeout that follows does', async () => {
  const { account, hook } = await stack.customer(hang);
  await account.report();
  await hook.received(1);
  await freeze(SEND_TIMEOUT_MS / 2);

  await hook.received(2);
  expect(await hook.journal()).toMatchObject([{ attempts: 0 }]);
  await hook.entry({ attempts: 1, error: 'timeout' });
});
