import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { NOTICE_TYPES } from '../../src/domain/event.js';
import { failure, type Outcome } from '../../src/domain/outcome.js';
import { openStores, type Rig } from '../support/stores.js';

let rig: Rig;
beforeEach(async () => {
  rig = await openStores();
});
afterEach(() => rig.db.close());

const REFUSED = failure('server_error', 500);

async function told() {
  const rows = await rig.db.query<any>(
    `SELECT body FROM events WHERE account_id = '_platform' ORDER BY accepted_at`,
  );
  return rows
    .map(({ body }) => JSON.parse(body))
    .map(({ type, data }) => `${type.split('.')[1]} ${data.undelivered}`);
}

/** Makes an attempt of all that is pending, at once. */
async function attemptAll(outcome: Outcome | undefined, backoffMs: number | null) {
  await rig.db.query(`UPDATE deliveries SET queued = true, next_attempt_at = now() WHERE status = 'pending'`);
  await Promise.all((await rig.claim(28)).map((turn) => rig.end(turn, outcome, backoffMs)));
}
const failAll = () => attemptAll(REFUSED, null);

async function succeedWithNew() {
  await rig.accept('a');
  await rig.end((await rig.claim(1))[0]!);
  while (await rig.stores.followUps.recover());
}

const pending = () =>
  rig.db.query<any>(`SELECT event_id, trigger FROM deliveries WHERE status = 'pending' ORDER BY seq`);

test('many deliveries that fail together give one notice of each kind, and one more an hour later', async () => {
  await rig.backlog('a', 1, 20);
  for (let n = 0; n < 2; n++) await attemptAll(REFUSED, 60_000);
  expect(await told()).toEqual([]);
  await attemptAll(REFUSED, 60_000);
  await failAll();
  expect(await rig.stores.followUps.tellUndelivered()).toBe(false);
  expect(await told()).toEqual(['failing 0', 'events_undelivered 1']);

  await rig.db.query(
    `UPDATE receiver_health SET tell_undelivered_at = tell_undelivered_at - interval '1 hour'`,
  );
  while (await rig.stores.followUps.tellUndelivered());
  await rig.accept('a', 5);
  await attemptAll(undefined, null);
  expect((await told()).slice(2)).toEqual(['events_undelivered 20', 'recovered 20']);
});

test('a receiver that flaps gives no notice', async () => {
  await rig.backlog('a', 1, 1);
  for (let n = 0; n < 5; n++) {
    await attemptAll(REFUSED, 60_000);
    await succeedWithNew();
  }
  expect(await told()).toEqual([]);
});

test('a notice that cannot be written takes its change with it', async () => {
  await rig.backlog('a', 1, 1);
  await rig.db.query(`ALTER TABLE events ADD CHECK (account_id <> '_platform')`);
  await expect(failAll()).rejects.toThrow('check constraint');
  expect(await pending()).toHaveLength(1);
});

test("the platform's own receivers cause no notices", async () => {
  await rig.connect('_platform', { eventTypes: [...NOTICE_TYPES] });
  await rig.backlog('a', 1, 1);
  await failAll();
  expect(await pending()).toHaveLength(1);
  await failAll();
  await rig.db.query('UPDATE receiver_health SET undelivered_told_at = now()');
  expect(await told()).toEqual(['events_undelivered 1']);
});

test('nothing is redelivered unless auto_recover asks for it', async () => {
  await rig.backlog('a', 1, 2);
  await failAll();
  await rig.db.query('UPDATE receiver_health SET probe_at = now()');
  await rig.stores.followUps.probe();
  await succeedWithNew();
  expect(await pending()).toEqual([]);
});

test('an event that a working receiver refuses is redelivered once, but one lost to a second outage again', async () => {
  await rig.backlog('a', 1, 1, { autoRecover: true });
  await failAll();
  await succeedWithNew();
  expect(await pending()).toMatchObject([{ trigger: 'auto' }]);
  await failAll();
  await rig.db.query('UPDATE receiver_health SET probe_at = now()');
  await rig.stores.followUps.probe();
  await succeedWithNew();
  expect(await pending()).toEqual([]);

  await rig.accept('a');
  await failAll();
  await succeedWithNew();
  await rig.accept('a');
  await failAll();
  await succeedWithNew();
  expect(await pending()).toHaveLength(2);
});

test('a failing receiver is tried with one event at a time, each in turn, for three days', async () => {
  await rig.backlog('a', 1, 2, { autoRecover: true });
  const [first, second] = await pending();
  await failAll();
  async function anHourLater() {
    await rig.db.query(`UPDATE receiver_health SET probe_at = probe_at - interval '1 hour'`);
    await rig.stores.followUps.probe();
    return (await pending()).map(({ event_id }) => event_id);
  }

  await rig.stores.followUps.probe();
  expect(await pending()).toEqual([]);
  expect(await anHourLater()).toEqual([first.event_id]);
  expect(await anHourLater()).toEqual([first.event_id]);
  await failAll();
  expect(await anHourLater()).toEqual([second.event_id]);
  await failAll();
  await rig.db.query(`UPDATE receiver_health SET failing_since = now() - interval '73 hours'`);
  expect(await anHourLater()).toEqual([]);
  await succeedWithNew();
  expect(await pending()).toHaveLength(2);
});

test('a recovery that meets a dead server is made again, three times at most', async () => {
  await rig.backlog('a', 1, 1, { autoRecover: true });
  const recovered = [];
  for (let n = 0; n < 4; n++) {
    await attemptAll(failure('connection_refused'), null);
    await succeedWithNew();
    recovered.push((await pending()).length);
  }
  expect(recovered).toEqual([1, 1, 1, 0]);
});

test('a spell in which nothing became failed leaves nothing to recover', async () => {
  await rig.backlog('a', 1, 1, { autoRecover: true });
  await attemptAll(REFUSED, 60_000);
  await attemptAll(undefined, null);
  expect(await rig.stores.followUps.recover()).toBe(false);
});
