import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { CLAIM_TURNS } from '../../src/db/queue/claim-turns.sql.js';
import { TurnStore } from '../../src/db/queue/turn-store.js';
import { openStores } from '../support/stores.js';

let rig: Awaited<ReturnType<typeof openStores>>;
beforeEach(async () => {
  rig = await openStores({ perReceiver: 3, perAccount: 5, total: 7 });
});
afterEach(() => rig.db.close());

async function backlog(account: string, receivers: number, events: number) {
  for (let n = 0; n < receivers; n++) await rig.connect(account);
  await rig.accept(account, events);
}

async function leasesBy(column: string) {
  const sql = `SELECT count(*)::int FROM deliveries WHERE lease_until > now() GROUP BY ${column} ORDER BY 1`;
  return (await rig.db.query<any>(sql)).map(({ count }) => count);
}

const claimFromManyProcesses = () =>
  Promise.all(Array.from({ length: 8 }, () => rig.stores.turns.claim('', 16)));

test.each([
  ['receiver', { a: 1 }, 'receiver_id', [3]],
  ['account, shared among its receivers', { a: 3 }, 'receiver_id', [1, 2, 2]],
  ['service, shared among the accounts', { a: 4, b: 1, c: 1 }, 'account_id', [2, 2, 3]],
])('the cap for a %s holds against concurrent claims and retries', async (_, accounts, column, expected) => {
  for (const [account, receivers] of Object.entries(accounts)) await backlog(account, receivers, 10);
  await claimFromManyProcesses();
  const waiting = await rig.db.query<any>('SELECT id FROM deliveries WHERE queued');
  const answers = await Promise.all(waiting.map(({ id }) => rig.stores.turns.take(id)));
  expect(new Set(answers)).toEqual(new Set(['queued']));
  expect(await leasesBy(column)).toEqual(expected);
});

test('busy accounts and their retries leave a reserve, in which a quiet account goes at once', async () => {
  const turns = new TurnStore(rig.db, { perReceiver: 32, perAccount: 32, total: 32 }, 30_000);
  for (const account of ['a', 'b']) await backlog(account, 1, 40);
  await turns.claim('', 100);
  for (const { id } of await rig.db.query<any>('SELECT id FROM deliveries WHERE queued'))
    await turns.take(id);
  expect(await leasesBy('account_id')).toEqual([14, 14]);

  await backlog('quiet', 1, 10);
  expect(await turns.claim('', 1)).toMatchObject([{ accountId: 'quiet' }]);
  const [retry] = await rig.db.query<any>(`SELECT id FROM deliveries WHERE queued AND account_id = 'quiet'`);
  expect(await turns.take(retry.id)).toBe('granted');
  await turns.claim('', 100);
  expect(await leasesBy('account_id')).toEqual([4, 14, 14]);
});

test('a turn whose send has begun is not given back', async () => {
  await backlog('a', 1, 2);
  const turns = await rig.stores.turns.claim('', 2);
  await rig.stores.attempts.beginSend({ deliveryId: turns[0]!.id, number: 1 });
  for (const turn of turns) await rig.stores.turns.giveBack(turn);
  expect(await rig.db.query('SELECT id FROM deliveries WHERE queued')).toEqual([{ id: turns[1]!.id }]);
});

test('retries that wake together take no more than the cap', async () => {
  await backlog('a', 1, 30);
  const paused = await rig.db.query<any>('UPDATE deliveries SET queued = false RETURNING id');
  const answers = await Promise.all(paused.map(({ id }) => rig.stores.turns.take(id)));
  expect(answers.filter((answer) => answer === 'granted')).toHaveLength(3);
  expect(await rig.db.query('SELECT FROM deliveries WHERE queued')).toHaveLength(27);
});

test('accounts take turns in a ring, whatever their backlog', async () => {
  await backlog('a', 2, 50);
  await backlog('b', 1, 2);
  await backlog('c', 1, 1);
  let order = '';
  while (order.length < 7) {
    const [turn] = await rig.stores.turns.claim(order.at(-1) ?? '', 1);
    order += turn!.accountId;
    await rig.stores.attempts.cancel(turn!.id);
  }
  expect(order).toBe('abcabaa');
});

test('an account at its cap is passed over for one further round the ring', async () => {
  await backlog('a', 1, 10);
  await rig.stores.turns.claim('', 16);
  await backlog('b', 1, 1);
  expect(await rig.stores.turns.claim('', 1)).toMatchObject([{ accountId: 'b' }]);
});

test("a crashed process's turns lapse, and their deliveries go first", async () => {
  await backlog('a', 1, 10);
  const lost = await rig.stores.turns.claim('', 16);
  expect(await rig.stores.turns.requeueOverdue(100)).toBe(0);
  await rig.db.query('UPDATE deliveries SET lease_until = now() WHERE lease_until IS NOT NULL');
  expect(await rig.stores.turns.requeueOverdue(100)).toBe(3);
  expect(await rig.stores.turns.claim('', 16)).toEqual(lost.map((turn) => ({ ...turn, started: true })));
});

test.each([
  ['never', 'generic'],
  ['before', 'generic'],
  ['before', 'custom'],
  ['after', 'custom'],
])(
  'analysed %s a large backlog came, a %s plan of the claim reads a handful of rows',
  async (analysed, plan) => {
    await backlog('a', 1, 1);
    if (analysed === 'before') await rig.db.query('ANALYZE');
    const explained = await rig.db.session(async ({ manager }) => {
      const explain = () =>
        manager.query(`EXPLAIN (ANALYZE, FORMAT JSON) EXECUTE claim('', 16, 3, 5, 7, 7, 0)`);
      await manager.query(`SET plan_cache_mode = force_${plan}_plan; PREPARE claim AS ${CLAIM_TURNS}`);
      await explain();
      for (let n = 0; n < 6; n++) await rig.accept('a', 500);
      if (analysed === 'after') await rig.db.query('ANALYZE');
      return explain();
    });
    const mostRows = (node: any): number =>
      Math.max(
        Number(node['Actual Rows']) + Number(node['Rows Removed by Filter'] ?? 0),
        ...(node.Plans ?? []).map(mostRows),
      );
    expect(mostRows(explained[0]['QUERY PLAN'][0].Plan)).toBeLessThan(20);
  },
);
