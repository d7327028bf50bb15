import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { ProcessStore } from '../../src/db/queue/process-store.js';
import { QueueScanner } from '../../src/dispatch/queue-scanner.js';
import { failure } from '../../src/domain/outcome.js';
import { sampleEvent } from '../../src/domain/sample-event.js';
import { PLATFORM } from '../../src/domain/audit.js';
import { openStores, type Rig } from '../support/stores.js';
import { eventually } from '../support/wait.js';

const CAPS = { perReceiver: 3, perAccount: 5, total: 7 };

let rig: Rig;
beforeEach(async () => {
  rig = await openStores(CAPS);
});
afterEach(() => rig.db.close());

async function leasesBy(column: string) {
  const sql = `SELECT count(*)::int FROM queue WHERE lease_until > now() GROUP BY ${column} ORDER BY 1`;
  return (await rig.db.query<any>(sql)).map(({ count }) => count);
}

const inBackoff = () => rig.db.query<any>(`UPDATE queue SET state = 'backoff' RETURNING delivery_id AS id`);
const queued = () =>
  rig.db.query<any>(`SELECT delivery_id AS id FROM queue WHERE state = 'available' ORDER BY seq`);

test.each([
  ['receiver', { a: 1 }, 'receiver_id', [3]],
  ['account, shared among its receivers', { a: 3 }, 'receiver_id', [1, 2, 2]],
  ['service, shared among the accounts', { a: 4, b: 1, c: 1 }, 'account_id', [2, 2, 3]],
])('the cap for a %s holds against concurrent claims and retries', async (_, accounts, column, expected) => {
  for (const [account, receivers] of Object.entries(accounts)) await rig.backlog(account, receivers, 10);
  await Promise.all(Array.from({ length: 8 }, () => rig.claim(16, rig.newClaimer())));
  await rig.claim();
  const answers = await Promise.all((await queued()).map(({ id }) => rig.stores.leases.take(id)));
  expect(new Set(answers)).toEqual(new Set(['queued']));
  expect(await leasesBy(column)).toEqual(expected);
});

test('busy accounts and their retries leave a reserve, in which a quiet account goes at once', async () => {
  await rig.db.close();
  rig = await openStores({ perReceiver: 32, perAccount: 32, total: 32 });
  for (const account of ['a', 'b']) await rig.backlog(account, 1, 40);
  await rig.claim(100);
  for (const { id } of await queued()) await rig.stores.leases.take(id);
  expect(await leasesBy('account_id')).toEqual([14, 14]);

  await rig.backlog('quiet', 1, 10);
  expect(await rig.claim(1)).toMatchObject([{ accountId: 'quiet' }]);
  expect(await rig.stores.leases.take((await queued()).at(-1).id)).toBe('granted');
  await rig.claim(100);
  expect(await leasesBy('account_id')).toEqual([2, 14, 14]);

  await rig.backlog('idle', 1, 10);
  expect(await rig.claim(100)).toMatchObject([{ accountId: 'idle' }]);
});

test('retries that wake together take no more than the cap', async () => {
  await rig.backlog('a', 1, 30);
  const answers = await Promise.all((await inBackoff()).map(({ id }) => rig.stores.leases.take(id)));
  expect(answers.filter((answer) => answer === 'granted')).toHaveLength(3);
  expect(await queued()).toHaveLength(27);
});

async function oneByOne(count: number) {
  const served = [];
  while (served.length < count) {
    const [turn] = await rig.claim(1);
    served.push(turn!);
    await rig.end(turn!);
  }
  return served;
}

test('accounts take turns in a ring, whatever their backlog', async () => {
  await rig.backlog('a', 2, 50);
  await rig.backlog('b', 1, 2);
  await rig.backlog('c', 1, 1);
  const served = (await oneByOne(7)).map(({ accountId }) => accountId);
  const rounds = [served.slice(0, 3), served.slice(3, 5), served.slice(5)];
  expect(rounds.map((round) => round.sort().join(''))).toEqual(['abc', 'ab', 'aa']);
});

test('an account at its cap is passed over for one further round the ring', async () => {
  await rig.backlog('a', 3, 10);
  await rig.claim();
  await rig.backlog('b', 1, 1);
  expect(await rig.claim(1, rig.newClaimer())).toMatchObject([{ accountId: 'b' }]);
});

async function recovered(count: number) {
  const receiver = await rig.connect('a');
  await rig.accept('a', count);
  await rig.endAll(failure('server_error', 500));
  await rig.stores.redeliveries.recover(receiver, { from: receiver }, PLATFORM);
  return receiver;
}

test('a test goes first, then new events, with every fourth turn for a redelivery', async () => {
  const receiver = await recovered(20);
  await rig.accept('a', 6);
  await rig.stores.redeliveries.sendTest(receiver, sampleEvent('a', 'webhook.test'));
  expect((await oneByOne(11)).map(({ trigger }) => trigger[0]).join('')).toBe('teemeeememm');
});

test("a redelivery's retry does not go ahead of a new event, and no retry before its time", async () => {
  await recovered(1);
  const [redelivery] = await inBackoff();
  await rig.accept('a');
  expect(await rig.stores.leases.take(redelivery.id)).toBe('queued');
  const [event] = await rig.claim(1);
  expect(event).toMatchObject({ trigger: 'event' });

  await rig.end(event!, failure('server_error', 500));
  expect(await rig.stores.leases.take(event!.id)).toBe('queued');
  expect(await rig.claim()).toMatchObject([{ id: redelivery.id }]);
});

test('what is announced is claimed with no scan', async () => {
  const { announcer } = rig.stores;
  announcer.listen({
    offered: (offer: any) => rig.claimer.offer(offer),
    stored() {},
    leaseEnded() {},
  } as any);
  const [receiver] = await rig.backlog('a', 1, 1);
  const [first] = (await rig.claimer.claim(16)).leases;
  await rig.stores.receivers.pause(receiver!, null, PLATFORM);
  await rig.stores.leases.stepBack(first!.id);
  expect(await rig.claimer.claim(16)).toEqual({ leases: [], sleepMs: Infinity });
  await rig.stores.receivers.resume(receiver!, PLATFORM);
  expect((await rig.claimer.claim(16)).leases).toMatchObject([{ id: first!.id }]);
});

test("a crashed process's leases lapse, and their deliveries go first", async () => {
  await rig.backlog('a', 1, 10);
  const lost = await rig.claim();
  expect(await rig.claim()).toEqual([]);
  await rig.stores.leases.requeueOverdue([]);
  expect(await rig.claim()).toEqual([]);
  await rig.db.query('UPDATE queue SET lease_until = now() WHERE lease_until IS NOT NULL');
  await rig.stores.leases.requeueOverdue([]);
  expect(await rig.claim()).toEqual(lost.map((lease) => ({ ...lease, hasWorkflow: true })));
});

test('a lease that is given back is offered again later and behind the others, unless its send has begun', async () => {
  const [receiver] = await rig.backlog('a', 1, 3);
  const [sending, stalled] = await rig.claim(2);
  await rig.stores.attempts.beginSend({ deliveryId: sending!.id, number: 1 });
  for (const turn of [sending!, stalled!]) await rig.stores.leases.giveBackUnused(turn);
  expect(await rig.waitingFor(receiver!)).toEqual([null, 'service', 'turn']);

  expect(await rig.claim(1)).toMatchObject([{ isStalled: false }]);
  await eventually(async () =>
    expect(await rig.claim()).toMatchObject([
      { id: stalled!.id, isStalled: true, attempts: 0, hasWorkflow: false },
    ]),
  );
});

test('what has been pending for the whole retention period is cancelled', async () => {
  await rig.backlog('a', 1, 3);
  const [started] = await rig.claim(1);
  await rig.db.query(`UPDATE deliveries SET created_at = now() - interval '31 days' WHERE seq < 3`);
  await rig.stores.expiry.cancelExpired();
  const statuses = await rig.db.query<any>('SELECT status FROM deliveries ORDER BY seq');
  expect(statuses.map(({ status }) => status)).toEqual(['cancelled', 'cancelled', 'pending']);
  expect(await rig.stores.cancellationOutbox.takeDue(10)).toMatchObject([{ id: started!.id }]);
});

test("a workflow that cannot be cancelled stands in no other's way", async () => {
  const [receiver] = await rig.backlog('a', 1, 2);
  await rig.claim();
  await rig.stores.receivers.disable(receiver!, PLATFORM);
  const [failing] = await rig.stores.cancellationOutbox.takeDue(1);
  const [next] = await rig.stores.cancellationOutbox.takeDue(1);
  expect(next!.id).not.toBe(failing!.id);
  expect(await rig.db.query('SELECT FROM owed_cancellations')).toHaveLength(2);
});

test('the backlog follows every move', async () => {
  await rig.backlog('a', 1, 10);
  const [retrying, sending] = await rig.claim();
  await rig.end(retrying!, failure('server_error', 500));
  await rig.stores.attempts.beginSend({ deliveryId: sending!.id, number: 1 });
  await rig.db.query(`UPDATE queue SET available_at = now() - interval '1 hour' WHERE seq = 10`);

  const expected = { due: 8, sending: 1, waiting_retry: 1, held: { hold: 0, rate_limit: 0, resume: 0 } };
  const backlog = await rig.stores.scans.backlog();
  expect(backlog).toMatchObject(expected);
  expect(backlog.oldest_due_seconds).toBeGreaterThanOrEqual(3_600);
});

test("a recovery across many accounts does not stand before one account's new event", async () => {
  for (let n = 0; n < 30; n++) await rig.backlog(`a${n}`, 1, 1);
  await rig.endAll(failure('server_error', 500));
  await rig.stores.redeliveries.recoverAll({}, PLATFORM);
  await rig.backlog('z', 1, 4);
  expect((await oneByOne(5)).map(({ trigger }) => trigger[0]).join('')).toBe('eeeme');
});

test('paused accounts are out of the way, and pausing rewrites none of their deliveries', async () => {
  const paused = [];
  for (let n = 0; n < 30; n++) paused.push(...(await rig.backlog(`a${n}`, 1, 2)));
  const versions = () => rig.db.query('SELECT xmin FROM deliveries UNION ALL SELECT xmin FROM queue');
  const before = await versions();
  for (const receiver of paused) await rig.stores.receivers.pause(receiver, null, PLATFORM);
  expect(await versions()).toEqual(before);

  await rig.backlog('z', 1, 1);
  expect(await rig.claim(1)).toMatchObject([{ accountId: 'z' }]);
  expect(await rig.claimer.claim(1)).toEqual({ leases: [], sleepMs: Infinity });
});

test("a cancelled delivery's send counts until it ends", async () => {
  await rig.backlog('a', 1, 2, { maxConcurrent: 1 });
  const [expired] = await rig.claim();
  await rig.stores.attempts.beginSend({ deliveryId: expired!.id, number: 1 });
  await rig.db.query(`UPDATE deliveries SET created_at = now() - interval '31 days' WHERE id = $1`, [
    expired!.id,
  ]);
  await rig.stores.expiry.cancelExpired();
  expect(await rig.claim()).toEqual([]);
  await rig.end(expired!, failure('server_error', 500));
  expect(await rig.claim()).toHaveLength(1);
});

test('while every sender doubts its network, only a receiver whose failure was excused waits', async () => {
  const [receiver] = await rig.backlog('a', 1, 2);
  const cutOff = { isSender: true, isDirect: false, fault: 'resolver', keyId: '' };
  await rig.stores.processes.declare(cutOff);
  await rig.stores.endings.excuse((await queued())[0].id);
  await rig.backlog('b', 1, 1);
  expect(await rig.claim()).toMatchObject([{ accountId: 'b' }]);
  expect(await rig.stores.leases.take((await queued())[0].id)).toBe('queued');
  expect(await rig.waitingFor(receiver!)).toEqual(['service', 'service']);

  await new ProcessStore(rig.db, rig.stores.announcer).declare({ ...cutOff, fault: undefined });
  expect(await rig.stores.processes.declare(cutOff)).toMatchObject({ peers: [{ isFit: true }] });
  expect(await rig.claim()).toHaveLength(2);
});

test('a poll finds new work, a job that came back and a lapsed lease, with no scan and no announcement', async () => {
  const { leases } = rig.stores;
  const scanner = new QueueScanner(rig.stores, rig.claimer, () => undefined);
  const polled = async () => (await scanner.poll(), (await rig.claimer.claim(16)).leases.map(({ id }) => id));
  expect(await polled()).toEqual([]);
  await rig.backlog('a', 1, 1);
  const [id] = await polled();

  await rig.db.query(`UPDATE queue SET available_at = now() - interval '1 hour', queued_at = '-infinity'`);
  await leases.stepBack(id!);
  expect(await polled()).toEqual([id]);

  await rig.db.query('UPDATE queue SET lease_until = now()');
  await scanner.poll();
  expect(await polled()).toEqual([id]);
});

test('spaced sends each reserve a slot of their own, and none that is far off', async () => {
  await rig.backlog('a', 1, 1);
  const attempt = { deliveryId: (await queued())[0].id, number: 1 };
  const reserve = (spacingMs: number) => rig.stores.attempts.reserveSlot(attempt, spacingMs);
  const slots = (await Promise.all([1, 2, 3, 4].map(() => reserve(400)))).map((slot) => slot!.at).sort();
  for (const n of [1, 2, 3]) expect(slots[n]! - slots[n - 1]!).toBeGreaterThanOrEqual(399.9);
  expect(await reserve(60_000)).toBeUndefined();
});

test("a receiver's write that fails beside a slow shared one fails its own attempt, and not the process", async () => {
  await rig.backlog('healthy', 1, 1);
  await rig.endAll();
  await rig.accept('healthy');
  await rig.backlog('failing', 1, 1);
  await rig.db.query(`CREATE FUNCTION slowly() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    IF NEW.status = 'succeeded' THEN PERFORM pg_sleep(0.3); END IF;
    RETURN NEW;
  END $$`);
  await rig.db.query(
    'CREATE TRIGGER slowly BEFORE UPDATE ON deliveries FOR EACH ROW EXECUTE FUNCTION slowly()',
  );
  await rig.db.query('ALTER TABLE receiver_health ADD CONSTRAINT broken CHECK (failures = 0)');

  const leases = await rig.claim();
  const leaseOf = (account: string) => leases.find(({ accountId }) => accountId === account)!;
  const ends = [rig.end(leaseOf('healthy')), rig.end(leaseOf('failing'), failure('server_error', 500))];
  expect(await Promise.allSettled(ends)).toMatchObject([
    { value: { status: 'succeeded' } },
    { reason: { constraint: 'broken' } },
  ]);
});
