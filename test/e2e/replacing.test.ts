import { afterAll, beforeAll, expect, test } from '@jest/globals';
import type { Account, Hook } from '../support/account.js';
import { bodyOf, reportFor } from '../support/api.js';
import { Stack } from '../support/stack.js';
import { eventIn } from '../support/verify.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();

beforeAll(() => stack.start());
afterAll(() => stack.stop());

const ago = (minutes: number) => new Date(Date.now() - minutes * 60_000).toISOString();

/** Moves a receiver's life into the past, in minutes. */
const lived = (hook: Hook, from: number, until?: number) =>
  stack.sql('UPDATE receivers SET created_at = $2, disabled_at = $3 WHERE id = $1', [
    hook.id,
    ago(from),
    until && ago(until),
  ]);

async function oldCustomer() {
  const customer = await stack.customer();
  await lived(customer.hook, 60);
  return customer;
}

const takeOver = async (account: Account, to: Hook, from: Hook, fields = {}) =>
  (await account.api.post(`${to.path}/recover`, { from_receiver_id: from.id, ...fields })).body;

test('a replacement at the same URL gets a run that is reported late, and no other receiver does', async () => {
  const { account, hook: first } = await oldCustomer();
  await account.report({ finished_at: ago(5) });
  await first.received(1);
  const second = await account.connect(first.server);
  await first.disable();
  const [third, elsewhere] = [
    await account.connect(first.server),
    await account.connect(await stack.endpoint()),
  ];
  await second.disable();

  const { event_id, deliveries } = await account.report({ finished_at: ago(5) });
  expect(deliveries).toBe(1);
  await third.entry({ event_id, status: 'succeeded' });
  expect(await third.journal()).toHaveLength(1);
  await first.entry({ event_id, status: 'cancelled', attempts: 0 });
  expect(await elsewhere.journal()).toEqual([]);
  expect(await account.report({ finished_at: ago(61) })).toMatchObject({ deliveries: 0 });
});

test('a disabled receiver passes nothing on by itself, and journals only what finished while it was active', async () => {
  const { account, hook: old } = await stack.customer();
  await old.disable();
  await lived(old, 60, 30);
  const later = await account.connect(old.server);
  const { event_id } = await account.report({ finished_at: ago(45) });
  await account.report({ finished_at: ago(15) });
  expect(await old.journal()).toMatchObject([{ event_id, status: 'cancelled' }]);
  expect(await later.journal()).toEqual([]);
});

test('a takeover brings runs reported before it and after it, along a chain, but none from a gap', async () => {
  const { account, hook: first } = await stack.customer();
  await first.disable();
  await lived(first, 60, 30);
  const second = await account.connect(await stack.endpoint());
  const report = async (minutes: number) => (await account.report({ finished_at: ago(minutes) })).deliveries;

  expect(await takeOver(account, second, first, { dry_run: true })).toEqual({ deliveries: 0 });
  expect(await report(45)).toBe(0);
  expect(await takeOver(account, second, first)).toEqual({ deliveries: 1 });
  expect([await report(45), await report(15)]).toEqual([1, 0]);
  await second.holds(2, 'status=succeeded');

  const third = await account.connect(await stack.endpoint());
  await second.disable();
  expect(await takeOver(account, third, second)).toEqual({ deliveries: 0 });
  expect([await report(45), await report(15)]).toEqual([1, 0]);
  await third.holds(1, 'status=succeeded');
});

test('every run arrives while its receiver is replaced twenty times, as the guide says', async () => {
  const { account, hook: first } = await oldCustomer();
  const [servers, reported] = [[first.server, await stack.endpoint()], new Set<string>()];
  let hook = first;
  async function report() {
    for (let n = 0; n < 3; n++) {
      reported.add((await account.report({ finished_at: ago(2 / 60) })).event_id);
    }
  }
  async function replace(round: number) {
    const next = await account.connect(servers[Math.floor(round / 2) % 2]!);
    await hook.disable();
    await takeOver(account, next, hook);
    hook = next;
  }
  for (let round = 1; round <= 20; round++) await Promise.all([report(), replace(round)]);

  await eventually(() =>
    expect(new Set(servers.flatMap(({ requests }) => requests.map((each) => eventIn(each).id)))).toEqual(
      reported,
    ),
  );
});

test.each(['0001-01-01T00:00:00Z', ago(31 * 24 * 60)])(
  'a run that finished at %s is refused',
  async (finished_at) => {
    const [old, good] = [reportFor('acme', { finished_at }), reportFor('acme')];
    const refusal = { code: 'validation_failed', errors: [{ field: 'finished_at' }] };
    expect(await bodyOf(422, stack.platform.post('/v1/platform/runs', old))).toMatchObject(refusal);
    const runs = [old, { ...good, run_id: old.run_id }];
    expect(await bodyOf(200, stack.platform.post('/v1/platform/runs/batch', { runs }))).toMatchObject({
      results: [{ error: refusal }, { duplicate: false }],
    });
  },
);
