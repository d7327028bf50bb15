import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { PLATFORM } from '../../src/domain/audit.js';
import { sampleEvent } from '../../src/domain/sample-event.js';
import { failure } from '../../src/domain/outcome.js';
import { gateOf, lastCheck } from '../../src/scheduling/gate.js';
import { openStores, type Rig } from '../support/stores.js';

let rig: Rig;
beforeEach(async () => {
  rig = await openStores({ perReceiver: 8, perAccount: 64, total: 64 });
});
afterEach(() => rig.db.close());

const TIMEOUT = failure('reply_timeout');

/** Ends every rest, as time would. */
const rested = () => rig.db.query(`UPDATE paces SET pace = jsonb_set(pace, '{timeouts,restUntil}', '0')`);

test('a receiver that times out gets one send at a time, and more once it copes', async () => {
  await rig.backlog('a', 1, 40);
  for (const turn of await rig.claim()) await rig.end(turn, TIMEOUT);
  const sizes = [];
  for (const outcome of [TIMEOUT, ...Array.from({ length: 7 }, () => undefined)]) {
    await rested();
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
    await rested();
    const turns = await rig.claim();
    expect(turns.map(({ accountId }) => accountId).sort()).toEqual(['crowd', 'crowd', 'x', 'y']);
    expect(await rig.claim()).toEqual([]);
    for (const turn of turns) {
      tried.add(turn.receiverId);
      await rig.end(turn, TIMEOUT);
    }
  }
  expect(tried.size).toBe(8);

  await rested();
  await rig.claim();
  await rig.backlog('healthy', 1, 3);
  expect(await rig.claim()).toHaveLength(3);
});

test("a 429's Retry-After closes the gate for a minute at most, to turns already given too", async () => {
  const [receiver] = await rig.backlog('a', 1, 3);
  const [refused, given] = await rig.claim(2);
  await rig.end(refused!, { ...failure('rate_limited', 429), retryAfterMs: 600_000 });

  const last = await rig.stores.attempts.beginSend({ deliveryId: given!.id, number: 1 });
  expect(lastCheck(gateOf(last!.facts, false), 0, last!.now)).toEqual({ next: 'queue' });
  await rig.stores.leases.stepBack(given!.id);

  expect(await rig.claim()).toEqual([]);
  const { restMs } = await rig.stores.claims.claim(16);
  expect(restMs).toBeGreaterThan(30_000);
  expect(restMs).toBeLessThanOrEqual(60_000);
  expect(await rig.stores.leases.take(given!.id)).toBe('queued');
  expect(await rig.waitingFor(receiver!)).toEqual(['retry', 'rate_limit', 'rate_limit']);
  expect(await rig.stores.surveys.backlog()).toMatchObject({ due: 0, held: { rate_limit: 2 } });
});

test('a receiver that has long been timing out rests, until a test, a resume, a recover or a new URL tries it', async () => {
  const [receiver] = await rig.backlog('a', 1, 10);
  const timeOut = (lease: any) => rig.end(lease, TIMEOUT, 0);
  for (const lease of await rig.claim(2))
    await rig.end(lease, { ...TIMEOUT, startedAt: Date.now() - 600_000 } as any);
  await timeOut((await rig.claim())[0]);
  await rig.db.query(
    `UPDATE queue SET state = 'available' WHERE state = 'backoff' AND available_at <= now()`,
  );
  expect(await rig.claim()).toEqual([]);
  expect((await rig.waitingFor(receiver!)).at(-1)).toBe('turn');

  const { receivers, redeliveries } = rig.stores;
  await redeliveries.sendTest(receiver!, sampleEvent('a'));
  const tests = await rig.claim();
  expect(tests).toMatchObject([{ isTest: true }]);
  await rig.end(tests[0]!, TIMEOUT, null);
  for (const ask of [
    () => receivers.resume(receiver!, PLATFORM),
    () => redeliveries.recover(receiver!, {}, PLATFORM),
  ]) {
    expect(await rig.claim()).toEqual([]);
    await ask();
    const tried = await rig.claim();
    expect(tried.map(({ attempts }) => attempts > 0)).toEqual([true]);
    await timeOut(tried[0]);
    await rig.db.query(
      `UPDATE queue SET state = 'available' WHERE state = 'backoff' AND available_at <= now()`,
    );
  }
  await receivers.update(receiver!, { url: 'https://new.example.test/' }, PLATFORM);
  expect(await rig.claim()).toHaveLength(7);
});
