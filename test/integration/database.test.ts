import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Announcer } from '../../src/db/announcements/announcer.js';
import { Database, type Session } from '../../src/db/connection/database.js';
import { DatabaseBusyError, DatabaseUnavailableError } from '../../src/db/connection/outage.js';
import { listenForWakeups } from '../../src/db/announcements/listen.js';
import { connectionTo, createDatabase, sql } from '../support/database.js';
import { Trouble } from '../../src/telemetry/trouble.js';
import { eventually } from '../support/wait.js';

let url: string;
let name: string;
let db: Database;
beforeEach(async () => {
  url = await createDatabase();
  name = new URL(url).pathname.slice(1);
  await sql(url, 'CREATE TABLE counters AS SELECT id, 0 AS n FROM generate_series(1, 2) id');
  db = await Database.open(await connectionTo(url));
});
afterEach(() => db.close());

const administer = (text: string) => sql(process.env.TEST_POSTGRES_URL!, text);
const allowConnections = (allow: boolean) => administer(`ALTER DATABASE ${name} ALLOW_CONNECTIONS ${allow}`);
const dropConnections = () =>
  administer(`SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity WHERE datname = '${name}'`);
const raising = (state: string) => `DO $$ BEGIN RAISE SQLSTATE '${state}'; END $$`;
const bump = (id: number) => `UPDATE counters SET n = n + 1 WHERE id = ${id}`;
const counters = async () => (await sql(url, 'SELECT n FROM counters ORDER BY id')).map(({ n }) => n);

const WAYS: [string, (session: Session, text: string) => Promise<unknown>][] = [
  ['SQL', ({ query }, text) => query(text)],
  ['TypeORM', ({ manager }, text) => manager.query(text)],
];

test.each(WAYS)('through %s, a read-only, full or lost database is an outage', async (_, run) => {
  for (const statements of [
    ['SET TRANSACTION READ ONLY', bump(1)],
    [raising('53100')],
    ['SELECT pg_terminate_backend(pg_backend_pid())'],
  ]) {
    const work = db.transaction(async (session) => {
      for (const text of statements) await run(session, text);
    });
    await expect(work).rejects.toThrow(DatabaseUnavailableError);
  }
  const lostWhileIdle = db.session(async (session) => {
    await dropConnections();
    await run(session, 'SELECT');
  });
  await expect(lostWhileIdle).rejects.toThrow(DatabaseUnavailableError);
});

test('a database that refuses connections is an outage', async () => {
  await allowConnections(false);
  await dropConnections();
  for (let n = 0; n < 2; n++) await expect(db.query('SELECT')).rejects.toThrow(DatabaseUnavailableError);
});

test('asking for the state is enough to get rid of a session that has stayed read-only', async () => {
  await db.query('SET default_transaction_read_only = on');
  expect([await db.state(), await db.state()]).toEqual(['read_only', 'up']);
});

test("the time is never earlier than PostgreSQL's was just before", async () => {
  for (let n = 0; n < 50; n++) {
    const [{ now }] = (await db.query('SELECT now()')) as [{ now: Date }];
    expect(+(await db.now())).toBeGreaterThanOrEqual(+now);
  }
});

/** Keeps a connection of this view until it is told to let go. */
async function occupy(view: Database) {
  let letGo!: () => void;
  let over!: Promise<void>;
  await new Promise<void>((taken) => {
    over = view.session(() => (taken(), new Promise<void>((resolve) => (letGo = resolve))));
  });
  return () => (letGo(), over);
}

test('requests cannot take the last connection, and a pool that is wholly in use is busy but up', async () => {
  await db.close();
  db = await Database.open(await connectionTo(url), 2);
  const endRequest = await occupy(db);
  const refused = expect(db.query('SELECT')).rejects.toThrow(DatabaseBusyError);
  expect(await db.forSending().query('SELECT 1 AS n')).toEqual([{ n: 1 }]);

  const endSend = await occupy(db.forSending());
  expect(await db.state()).toBe('up');
  expect(await administer(`SELECT FROM pg_stat_activity WHERE datname = '${name}'`)).toHaveLength(2);
  await refused;

  // Those that gave up have kept no place.
  await Promise.all([endRequest(), endSend()]);
  for (const end of [await occupy(db), await occupy(db.forSending())]) await end();
});

test('a pool that is in use after the server was lost is not said to be up', async () => {
  await db.close();
  db = await Database.open(await connectionTo(url), 2);
  const ends = [await occupy(db)];
  await expect(db.forSending().query('SELECT pg_terminate_backend(pg_backend_pid())')).rejects.toThrow(
    'unavailable',
  );
  ends.push(await occupy(db.forSending()));
  expect(await db.state()).toBe('unreachable');
  for (const end of ends) await end();
  expect(await db.state()).toBe('up');
});

test('a bug of ours is no outage', async () => {
  const bug = new Error('A bug');
  await expect(db.session(() => Promise.reject(bug))).rejects.toBe(bug);
  await expect(db.transaction(() => Promise.reject(bug))).rejects.toBe(bug);
  await expect(db.query('SELECT $1::int, $2::int', [1])).rejects.toMatchObject({ code: '08P01' });
});

test.each(WAYS)('through %s, both sides of a deadlock commit, each once', async (_, run) => {
  let runs = 0;
  let holding = 0;
  const cross = (first: number, second: number) =>
    db.transaction(async (session) => {
      runs++;
      await run(session, bump(first));
      holding++;
      await eventually(() => expect(holding).toBeGreaterThan(1));
      await run(session, bump(second));
    });
  await Promise.all([cross(1, 2), cross(2, 1)]);
  expect(runs).toBeGreaterThan(2);
  expect(await counters()).toEqual([2, 2]);
});

test('a statement that keeps conflicting is tried three times, and then fails as itself', async () => {
  await db.query('CREATE SEQUENCE tries');
  const conflicting = `DO $$ BEGIN PERFORM nextval('tries'); RAISE SQLSTATE '40001'; END $$`;
  await expect(db.query(conflicting)).rejects.toMatchObject({ code: '40001' });
  expect(await db.query('SELECT last_value::int FROM tries')).toEqual([{ last_value: 3 }]);
});

test('a session, whose earlier statements have committed, is not run again', async () => {
  const work = db.session(async ({ query }) => {
    await query(bump(1));
    await query(raising('40P01'));
  });
  await expect(work).rejects.toMatchObject({ code: '40P01' });
  expect(await counters()).toEqual([1, 0]);
});

test('each period without a listener is reported, and wake-ups resume after it', async () => {
  const failures: any[] = [];
  const log: any = { warn: (told: any) => failures.push(told.err ?? told) };
  const trouble = new Trouble(log, { found: '', mended: 'mended' });
  let wakeups = 0;
  async function hearsAgain() {
    wakeups = 0;
    await eventually(async () => {
      await sql(url, 'NOTIFY olesa_news');
      expect(wakeups).toBeGreaterThan(0);
    });
  }

  const connection = await connectionTo(url);
  await allowConnections(false);
  const stop = listenForWakeups(connection, () => wakeups++, trouble);
  try {
    await eventually(() => expect(failures).toHaveLength(1));
    await allowConnections(true);
    await hearsAgain();
    // The driver reports this twice: the server's notice, and then the closed socket.
    await dropConnections();
    await hearsAgain();
  } finally {
    stop();
  }
  expect(failures).toMatchObject([{ code: '55000' }, 'mended', { code: '57P01' }, 'mended']);
});

test("a process wakes its own dispatcher at once and only once, and hears another's announcements", async () => {
  const [own, other, heard] = [new Announcer(db), new Announcer(db), [] as unknown[]];
  const note = (news: unknown) => heard.push(news);
  const stop = listenForWakeups(await connectionTo(url), own.listen({ offered: note, stored: note } as any), {
    found: note,
    mended: () => undefined,
  });
  const hear = (marker: string) =>
    eventually(() => {
      other.stored([marker]);
      expect(heard).toContain(marker);
    });
  const offer = { receiverId: 'r', accountId: 'a', priority: 'event', from: Infinity } as const;
  const offers = () => heard.filter((news) => typeof news === 'object');
  try {
    await hear('listening');
    own.offered([offer]);
    expect(offers()).toEqual([offer]);
    other.cancelled();
    other.offered([{ ...offer, from: 1.5 }]);
    await eventually(() => expect(offers().length).toBeGreaterThan(1));
    await hear('done');
    expect(offers()).toEqual([offer, { ...offer, from: 1.5 }]);
  } finally {
    stop();
  }
});
