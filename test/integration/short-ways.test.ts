/** The two shortcuts of a healthy delivery: a lease with no claim, and a success that ends in one statement. */
import { afterEach, beforeEach, expect, jest, test } from '@jest/globals';
import { LOCK_LEASES } from '../../src/db/queue/leases.sql.js';
import { PLATFORM } from '../../src/domain/audit.js';
import type { Lease } from '../../src/domain/delivery.js';
import { outcomeOfStatus } from '../../src/domain/outcome.js';
import { gateChanged } from '../../src/scheduling/ready-list.js';
import { holdLocks } from '../support/locks.js';
import { openStores, reportOf, type Rig } from '../support/stores.js';

let rig: Rig;
let taken: Lease[];
const failures: unknown[] = [];
beforeEach(async () => {
  rig = await openStores({ perReceiver: 32, perAccount: 64, total: 16 });
  taken = [];
  // A busy machine can make any lease late, which would turn the shortcut off.
  const tryAtOnce = rig.db.tryAtOnce.bind(rig.db);
  jest
    .spyOn(rig.db, 'tryAtOnce')
    .mockImplementation((statements, sequel) =>
      tryAtOnce(statements, sequel && { ...sequel, onEnd: (result) => sequel.onEnd(result, 0) }),
    );
  rig.stores.instantLeases.passTo({
    termsFor: () => ({ sendsFirsts: true }),
    take: (lease) => taken.push(lease),
    onFailure: (error) => failures.push(error),
  });
});
afterEach(async () => {
  await rig.db.close();
  expect(failures).toEqual([]);
});

const SUCCESS = { ...outcomeOfStatus(204), durationMs: 0, recorded: false };

function succeed({ id, receiverId }: Lease) {
  const result = { ...SUCCESS, startedAt: Date.now() };
  return rig.stores.endings.succeedAtOnce({ deliveryId: id, number: 1 }, receiverId, result);
}

test('a quiet account gets four leases with its reports, and the last places are left to the claims', async () => {
  await rig.backlog('a', 2, 3);
  expect(taken).toMatchObject(Array(4).fill({ accountId: 'a', origin: 'https://hooks.example.test' }));
  const [stored] = await rig.db.query<{ body: Buffer }>('SELECT body FROM events WHERE id = $1', [
    taken[0]!.eventId,
  ]);
  expect(taken[0]!.bodyBytes).toBe(stored!.body.length);
  await rig.accept('a');
  expect(taken).toHaveLength(4);

  for (let n = 0; n < 14; n++) await rig.backlog(`idle${n}`, 1, 1);
  expect(taken).toHaveLength(15);
  expect(await rig.claim()).toMatchObject([{ accountId: expect.stringMatching(/^idle/) }]);
});

test('a receiver with any pause, hold, limit, order or throttle is left to the claims', async () => {
  const settings = [{ isPaused: true }, { maxPerMinute: 60 }, { maxConcurrent: 5 }, { isOrdered: true }];
  for (const fields of settings) await rig.backlog('a', 1, 1, fields);
  await rig.stores.holds.place({ reason: 'Why', accountId: 'held', host: null }, PLATFORM);
  await rig.backlog('held', 1, 1);
  expect(taken).toEqual([]);

  await rig.backlog('busy', 1, 1);
  await rig.end(taken[0]!, outcomeOfStatus(503));
  await rig.accept('busy');
  expect(taken).toHaveLength(1);
});

test('a repeated report leases nothing twice, and a busy lock leaves the job to the claims', async () => {
  await rig.connect('a');
  const report = reportOf('a');
  await rig.stores.reports.accept([report]);
  expect(await rig.stores.reports.accept([report])).toMatchObject([{ duplicate: true }]);

  const lock = await holdLocks(rig.url, LOCK_LEASES);
  expect(await rig.accept('a').finally(lock.release)).toMatchObject([{ deliveries: 1 }]);
  expect([taken.length, (await rig.claim()).length]).toEqual([1, 1]);
});

test('a claim that read the load before an instant lease gives none, and no turn is free while a waiting job has room', async () => {
  const [limited] = await rig.backlog('a', 1, 1, { maxConcurrent: 5 });
  const offer = gateChanged({ receiverId: limited!.id, accountId: 'a' });
  expect(rig.claimer.hasFreeTurn(['b'])).toBe(true);
  rig.claimer.offer(offer);
  expect(rig.claimer.hasFreeTurn(['b'])).toBe(false);

  const { newestLease, candidates } = await rig.stores.claims.read({
    entries: [offer as any],
    depth: 2,
    hasMoreIdle: false,
  });
  await rig.backlog('b', 1, 1);
  expect(
    await rig.stores.claims.lease([candidates[0]!.jobs[0]!.id], { newestLease, sendsFirsts: true }),
  ).toEqual([]);
  await rig.claim();
  expect(rig.claimer.hasFreeTurn(['b'])).toBe(true);
});

test('a success ends at once only while its receiver is as it was last read, and only once', async () => {
  await rig.connect('a');
  const next = async () => (await rig.accept('a'), taken.at(-1)!);
  for (let n = 0; n < 2; n++) await rig.end(await next());
  const plain = await next();
  expect([await succeed(plain), await succeed(plain)]).toEqual([true, false]);
  expect(
    await rig.db.query(`SELECT status, attempts, http_status FROM deliveries WHERE id = $1`, [plain.id]),
  ).toEqual([{ status: 'succeeded', attempts: 1, http_status: 204 }]);
  expect(await rig.db.query('TABLE queue')).toEqual([]);

  // The failure is read with the healthy state, and so leaves that state remembered.
  await rig.end(await next(), outcomeOfStatus(500));
  const afterFailure = await next();
  expect(await succeed(afterFailure)).toBe(false);
  await rig.end(afterFailure);
  expect(await rig.db.query('SELECT failing_since FROM receiver_health')).toEqual([{ failing_since: null }]);
});

test('deliveries of one event that begin together each get its body, and one with no lease gets none', async () => {
  await rig.backlog('a', 5, 1);
  const all = await rig.db.query<any>('SELECT id FROM deliveries ORDER BY seq DESC');
  const states = await Promise.all(
    all.map(({ id }) => rig.stores.attempts.beginSend({ deliveryId: id, number: 1 })),
  );
  const [{ body }] = await rig.db.query<any>('SELECT body FROM events');
  expect(states.map((state) => state?.body)).toEqual([null, body, body, body, body]);
});

test("no turn is free for an account whose own job waits for room, but it is for another's", async () => {
  await rig.backlog('a', 1, 2, { maxConcurrent: 1 });
  expect(await rig.claim()).toHaveLength(1);
  expect(['a', 'b'].map((id) => rig.claimer.hasFreeTurn([id]))).toEqual([false, true]);
});
