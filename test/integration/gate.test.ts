import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { failure } from '../../src/domain/outcome.js';
import { openStores, type Rig } from '../support/stores.js';

let rig: Rig;
beforeEach(async () => {
  rig = await openStores({ perReceiver: 8, perAccount: 64, total: 64 });
});
afterEach(() => rig.db.close());

const TIMEOUT = failure('reply_timeout');

test('a receiver that times out gets one send at a time, and more once it copes', async () => {
  await rig.backlog('a', 1, 40);
  for (const turn of await rig.claim()) await rig.end(turn, TIMEOUT);
  const sizes = [];
  for (const outcome of [TIMEOUT, ...Array.from({ length: 7 }, () => undefined)]) {
    const turns = await rig.claim();
    sizes.push(turns.length);
    for (const turn of turns) await rig.end(turn, outcome);
  }
  expect(sizes).toEqual([1, 1, 1, 1, 1, 2, 7, 7]);
});

test('receivers that time out share a sixteenth of all sends, by account and then in turn', async () => {
  await rig.backlog('crowd', 6, 20);
  for (const account of ['x', 'y']) await rig.backlog(account, 1, 20);
  for (const turn of await rig.claim(64)) await rig.end(turn, TIMEOUT);

  const tried = new Set();
  for (let round = 0; round < 3; round++) {
    const turns = await rig.claim();
    expect(turns.map(({ accountId }) => accountId).sort()).toEqual(['crowd', 'crowd', 'x', 'y']);
    expect(await rig.claim()).toEqual([]);
    for (const turn of turns) {
      tried.add(turn.receiverId);
      await rig.end(turn, TIMEOUT);
    }
  }
  expect(tried.size).toBe(8);

  await rig.claim();
  await rig.backlog('healthy', 1, 3);
  expect(await rig.claim()).toHaveLength(3);
});

test("a 429's Retry-After closes the gate for a minute at most, to turns already given too", async () => {
  const [receiver] = await rig.backlog('a', 1, 3);
  const [refused, given] = await rig.claim(2);
  await rig.end(refused!, { ...failure('rate_limited', 429), retryAfterMs: 600_000 });

  const last = await rig.stores.attempts.beginSend({ deliveryId: given!.id, number: 1 });
  expect(last).toMatchObject({ isOpen: false, body: null });
  await rig.stores.turns.stepBack(given!.id);

  const { turns, restMs } = await rig.stores.turns.claim(16);
  expect(turns).toEqual([]);
  expect(restMs).toBeGreaterThan(30_000);
  expect(restMs).toBeLessThanOrEqual(60_000);
  expect(await rig.stores.turns.take(given!.id)).toBe('queued');
  expect(await rig.waitingFor(receiver!)).toEqual(['retry', 'rate_limit', 'rate_limit']);
  expect(await rig.stores.backlog.read()).toMatchObject({ due: 0, held: { rate_limit: 2 } });
});
