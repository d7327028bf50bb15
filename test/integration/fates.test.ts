import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { presentTrace } from '../../src/api/operations/traces.schemas.js';
import type { Receiver } from '../../src/db/entities.js';
import { PLATFORM } from '../../src/domain/audit.js';
import { outcomeOfStatus } from '../../src/domain/outcome.js';
import { openStores, type Rig, urlColumns } from '../support/stores.js';

let rig: Rig;
beforeEach(async () => (rig = await openStores()));
afterEach(() => rig.db.close());

const PAGE = { limit: 200, offset: 0 };
const NOT_FOUND = outcomeOfStatus(404);

const fresh = ({ accountId, id }: Receiver) => rig.stores.receivers.get(accountId, id);
const journalOf = async (receiver: Receiver, filter = {}) =>
  (await rig.stores.journal.list(await fresh(receiver), filter, PAGE)).items;
const edit = (receiver: Receiver, changes: object) =>
  rig.stores.receivers.update(receiver, () => changes, PLATFORM);
const connectAt = (accountId: string, name: string, fields = {}) =>
  rig.connect(accountId, { ...urlColumns(`https://${name}.example.test/`), ...fields });

async function end(id: string, outcome: typeof NOT_FOUND, backoffMs: number | null = null) {
  await rig.end(
    { id, attempts: 0 },
    { ...outcome, host: 'old.example.test', startedAt: Date.now() - 1 } as any,
    backoffMs,
  );
}

async function traceOf({ accountId }: Receiver) {
  const { items } = await rig.stores.traces.listRuns({ accountId }, PAGE);
  return presentTrace(items[0]!, { maxAttempts: 6 } as any, { workflow: () => null } as any);
}

/** Each brings a new delivery to that status. */
const STATUSES: Record<string, (id: string) => Promise<unknown>> = {
  queued: () => Promise.resolve(),
  sending: (id) =>
    rig.db.query(
      `UPDATE queue SET state = 'sending', lease_until = now() + interval '1 hour' WHERE delivery_id = $1`,
      [id],
    ),
  backoff: (id) => end(id, NOT_FOUND, 3_600_000),
  succeeded: (id) => end(id, outcomeOfStatus(204)),
  failed: (id) => end(id, NOT_FOUND),
  stopped: (id) => end(id, NOT_FOUND, 3_600_000).then(() => rig.stores.cancellations.cancelStopped(id)),
};

const CHANGES = ['moved', 'filtered', 'paused', 'held', 'disabled', 'takenOver'] as const;
type Changes = Record<(typeof CHANGES)[number], boolean>;

const COMBINATIONS = Array.from(
  { length: 2 ** CHANGES.length },
  (_, bits) => Object.fromEntries(CHANGES.map((name, n) => [name, (bits >> n) % 2 === 1])) as Changes,
);

function expected(status: string, { filtered, paused, held, disabled, takenOver }: Changes) {
  if (status === 'succeeded') return ['delivered', null];
  const ended = { failed: 'attempts_failed', stopped: 'stopped_by_operator' }[status];
  if (ended ?? disabled)
    return [
      disabled && takenOver ? 'taken_over' : filtered ? 'unwanted' : 'undelivered',
      ended ?? 'receiver_disabled',
    ];
  if (status === 'sending') return ['sending', null];
  return ['waiting', held ? 'hold' : paused ? 'resume' : status === 'backoff' ? 'retry' : 'turn'];
}

async function check(status: string, changes: Changes, accountId: string) {
  const { receivers, holds, redeliveries, journal } = rig.stores;
  const receiver = await connectAt(accountId, 'old');
  await rig.accept(accountId);
  await STATUSES[status]!((await journalOf(receiver))[0]!.id);

  if (changes.moved) await edit(receiver, urlColumns('https://new.example.test/'));
  if (changes.filtered) await edit(receiver, { filter: '{"data.kind":"no such kind"}' });
  if (changes.paused) await receivers.pause(receiver, null, PLATFORM);
  if (changes.held) await holds.place({ reason: 'Why', accountId, host: null }, PLATFORM);
  if (changes.disabled) await receivers.disable(receiver, PLATFORM);
  const heir = await connectAt(accountId, 'heir');
  const taken = changes.takenOver ? await redeliveries.recover(heir, { from: receiver }, PLATFORM) : 0;

  const trace = await traceOf(receiver);
  const [fate, atHeir] = trace.receivers;
  const isUndelivered = fate!.state === 'undelivered';
  const hasAttempt = !['queued', 'sending'].includes(status);
  const { undelivered, takenOver } = await journal.summary(await fresh(receiver));
  const to = changes.disabled ? heir : receiver;
  expect({
    changes,
    decided: [fate!.state, fate!.reason],
    hosts: [fate!.host, fate!.last_attempt?.host, fate!.last_attempt?.url_changed_since],
    atHeir: [trace.receivers.length, atHeir!.state, trace.skipped.length],
    inJournal: (await journalOf(receiver)).map(({ state }) => state),
    listed: (await journalOf(receiver, { undelivered: true })).length,
    traced: trace.deliveries.filter((each) => each.undelivered).length,
    // The counts ignore a filter, and a takeover goes by the filter of the receiver that takes over.
    ...(!changes.filtered && { counted: undelivered - takenOver }),
    ...(!(changes.filtered && changes.disabled) && {
      recovered: await redeliveries.recover(to, { from: receiver, dryRun: true }, PLATFORM),
    }),
  }).toEqual({
    changes,
    decided: expected(status, changes),
    hosts: [
      changes.moved ? 'new.example.test' : 'old.example.test',
      ...(hasAttempt ? ['old.example.test', changes.moved] : [undefined, undefined]),
    ],
    atHeir: taken ? [2, 'waiting', 0] : [2, 'skipped', 1],
    inJournal: [fate!.state],
    listed: +isUndelivered,
    traced: +isUndelivered,
    ...(!changes.filtered && { counted: +isUndelivered }),
    ...(!(changes.filtered && changes.disabled) && { recovered: +isUndelivered }),
  });
}

test.each(Object.keys(STATUSES))(
  'the look-up, the journal, the counts and recovery agree on a delivery that is %s, whatever has changed since',
  async (status) => {
    for (const [n, changes] of COMBINATIONS.entries()) await check(status, changes, `a${n}`);
  },
);

test("a disabled receiver's events count as taken over only while no active subscriber lacks them", async () => {
  const [old, beside] = [await connectAt('a', 'old'), await connectAt('a', 'beside')];
  await rig.accept('a', 3);
  for (const { id } of await journalOf(beside)) await end(id, outcomeOfStatus(204));
  await rig.stores.receivers.disable(old, PLATFORM);
  async function missed() {
    const { undelivered, takenOver } = await rig.stores.journal.summary(await fresh(old));
    return [undelivered - takenOver, (await journalOf(old, { undelivered: true })).length];
  }
  expect(await missed()).toEqual([0, 0]);
  await connectAt('a', 'other', { eventTypes: ['run.failed'] });
  expect(await missed()).toEqual([0, 0]);

  const heir = await connectAt('a', 'heir');
  expect(await missed()).toEqual([3, 3]);
  await rig.db.query(`UPDATE deliveries SET changed_at = changed_at + interval '-1 hour' WHERE id = $1`, [
    (await journalOf(old))[0]!.id,
  ]);
  await rig.stores.redeliveries.recover(heir, { from: old, until: new Date(Date.now() - 60_000) }, PLATFORM);
  expect(await missed()).toEqual([2, 2]);
  await rig.endAll(NOT_FOUND);
  expect(await missed()).toEqual([3, 3]);
});

test('a dry run says how many events automatic recovery would add, and that many follow', async () => {
  const receiver = await connectAt('a', 'old', { autoRecover: true });
  await rig.accept('a', 3);
  await rig.endAll(NOT_FOUND);
  const [{ since }] = (await rig.db.query<any>(
    `SELECT now() + interval '1 ms' AS since, pg_sleep(0.002)`,
  )) as [any];
  await rig.accept('a', 2);
  await rig.endAll(NOT_FOUND);

  const { redeliveries, followUps } = rig.stores;
  const period = { since, goesByCreation: true };
  expect(await redeliveries.countFollowing(receiver, {})).toBe(0);
  expect(await redeliveries.countFollowing(receiver, period)).toBe(3);
  await rig.stores.receivers.pause(receiver, null, PLATFORM);
  expect(await redeliveries.recoverAll({ ...period, dryRun: true }, PLATFORM)).toEqual({
    deliveries: 2,
    receivers: 1,
    waiting: 2,
    following: 3,
  });
  await edit(receiver, { autoRecover: false });
  expect(await redeliveries.countFollowing(receiver, period)).toBe(0);

  await edit(receiver, { autoRecover: true });
  expect(await redeliveries.recover(receiver, period, PLATFORM)).toBe(2);
  await rig.endAll();
  while (await followUps.recover());
  expect(await journalOf(receiver, { status: 'pending' })).toHaveLength(3);
});

test('an event that automatic recovery is trying is still counted, and the next try is still promised', async () => {
  const receiver = await connectAt('a', 'old', { autoRecover: true });
  await rig.accept('a');
  await rig.endAll(NOT_FOUND);
  await rig.stores.redeliveries.sendTrial(receiver, new Date(0));
  async function expectTrying() {
    expect(await rig.stores.journal.summary(receiver)).toMatchObject({ undelivered: 0, recovering: 1 });
    expect((await fresh(receiver)).recovery).toMatchObject({ hasRecoverable: true });
  }
  await expectTrying();
  const [lease] = await rig.claim();
  await expectTrying();
  await rig.end(lease!, NOT_FOUND);
  await expectTrying();
});

test('a hold counts what it keeps back, and what nothing else stops', async () => {
  const place = (target: object) =>
    rig.stores.holds.place({ reason: 'Why', accountId: null, host: null, ...target }, PLATFORM);
  const [onAll, onHost] = [await place({}), await place({ host: 'one.example.test' })];
  await connectAt('a', 'hooks.one');
  await connectAt('a', 'two');
  await rig.stores.receivers.pause(await connectAt('a', 'three'), null, PLATFORM);
  await rig.accept('a', 2);
  expect(await rig.stores.holds.get(onAll.id)).toMatchObject({ waiting: 6, freed: 2 });
  expect(await rig.stores.holds.get(onHost.id)).toMatchObject({ waiting: 2, freed: 0 });
  await rig.stores.holds.lift(onAll.id, PLATFORM);
  expect(await rig.stores.holds.get(onHost.id)).toMatchObject({ waiting: 2, freed: 2 });
  expect(await rig.stores.holds.get((await place({ accountId: 'b' })).id)).toMatchObject({
    waiting: 0,
    freed: 0,
  });
});

test('failing receivers are ranked by their pending deliveries, and then by their undelivered events', async () => {
  for (const [accountId, events, backoffMs] of [
    ['today', 2, 60_000],
    ['few', 1, null],
    ['many', 5, null],
    ['gone', 9, null],
  ] as const) {
    const receiver = await connectAt(accountId, 'old');
    await rig.accept(accountId, events);
    for (const { id } of await journalOf(receiver)) await end(id, NOT_FOUND, backoffMs);
    if (accountId === 'gone') await rig.stores.receivers.disable(receiver, PLATFORM);
  }
  expect(await rig.stores.overviews.worstFailing(2)).toMatchObject({
    items: [
      { receiver: { accountId: 'today' }, pending: 2 },
      { receiver: { accountId: 'many' }, undelivered: 5 },
    ],
    hasMore: true,
  });
  expect((await rig.stores.overviews.worstFailing(3)).hasMore).toBe(false);
});
