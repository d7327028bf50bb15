import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { cancel } from '../../src/db/queue/cancellation-store.js';
import { PLATFORM } from '../../src/domain/audit.js';
import { failure } from '../../src/domain/outcome.js';
import { openStores } from '../support/stores.js';

let rig: Awaited<ReturnType<typeof openStores>>;
beforeEach(async () => {
  rig = await openStores();
});
afterEach(() => rig.db.close());

async function endPending(status: string, at: string) {
  const pending = await rig.db.query<any>(`SELECT id FROM deliveries WHERE status = 'pending'`);
  const ids = pending.map(({ id }) => id);
  if (status === 'cancelled') await rig.db.query(...cancel({ ids }));
  else await rig.endAll(status === 'failed' ? failure('server_error', 500) : undefined);
  await rig.db.query('UPDATE deliveries SET changed_at = $2, created_at = $2 WHERE id = ANY ($1)', [ids, at]);
}

test('concurrent recoveries over several batches make each delivery once', async () => {
  const from = await rig.connect('acme');
  for (const status of ['failed', 'cancelled', 'failed']) {
    await rig.accept('acme', 450);
    await endPending(status, '2026-01-01Z');
  }
  const counts = await Promise.all(
    [1, 2, 3].map(() => rig.stores.redeliveries.recover(from, { from }, PLATFORM)),
  );
  expect(counts.reduce((sum, count) => sum + count)).toBe(1_350);
  expect(
    await rig.db.query(`SELECT DISTINCT event_id FROM deliveries JOIN queue ON delivery_id = id`),
  ).toHaveLength(1_350);
});

test("the range holds its start and not its end, and goes by an event's latest delivery", async () => {
  const from = await rig.connect('acme');
  const [first, second] = ['2026-01-01T00:00:00Z', '2026-01-02T00:00:00Z'];
  const recover = (since?: string, until?: string) =>
    rig.stores.redeliveries.recover(
      from,
      {
        from,
        since: since ? new Date(since) : undefined,
        until: until ? new Date(until) : undefined,
      },
      PLATFORM,
    );
  await rig.accept('acme');
  await endPending('failed', first);

  expect(await recover(undefined, first)).toBe(0);
  expect(await recover(first, second)).toBe(1);
  await endPending('failed', second);
  expect(await recover(first, second)).toBe(0);
  expect(await recover(second)).toBe(1);
  await endPending('succeeded', second);
  expect(await recover()).toBe(0);
});

test('a receiver recovers only the types that it asks for', async () => {
  const from = await rig.connect('acme');
  await rig.accept('acme');
  await rig.stores.receivers.disable(from, PLATFORM);
  const narrow = await rig.connect('acme', { eventTypes: ['agent.run.failed'] });
  expect(await rig.stores.redeliveries.recover(narrow, { from }, PLATFORM)).toBe(0);
  expect(await rig.stores.redeliveries.recover(await rig.connect('acme'), { from }, PLATFORM)).toBe(1);
});

test('a send that fails after its receiver was disabled does not move its entry out of a takeover', async () => {
  const [from] = await rig.backlog('acme', 1, 1);
  const [underWay] = await rig.claim();
  await rig.stores.receivers.disable(from!, PLATFORM);
  const [{ until }] = await rig.db.query<any>(`SELECT changed_at + interval '1 ms' AS until FROM deliveries`);
  await rig.end(underWay!, failure('server_error', 500));
  expect(await rig.stores.redeliveries.recover(await rig.connect('acme'), { from, until }, PLATFORM)).toBe(1);
});

test('by creation, a period holds the same events after a recovery of it has failed, and the journal agrees', async () => {
  const receiver = await rig.connect('acme');
  const [since, until] = [new Date('2026-01-01Z'), new Date('2026-01-02Z')];
  for (const at of ['2026-01-01T12:00Z', '2026-01-05Z']) {
    await rig.accept('acme', 2);
    await endPending('failed', at);
  }
  for (const at of ['2026-01-06Z', '2026-01-07Z']) {
    const page = await rig.stores.journal.list(
      receiver,
      { since, until, undelivered: true },
      { limit: 50, offset: 0 },
    );
    expect(page.items).toHaveLength(2);
    expect(
      await rig.stores.redeliveries.recover(receiver, { since, until, goesByCreation: true }, PLATFORM),
    ).toBe(2);
    await endPending('failed', at);
  }
});
