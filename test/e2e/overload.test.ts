import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf, type Reply } from '../support/api.js';
import { holdLocks } from '../support/locks.js';
import { MAIN, Program } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const stack = new Stack();
beforeAll(async () => {
  await stack.prepareMigrated({ OLESA_DATABASE_POOL_SIZE: '2' });
  const limited = ['-c', 'ulimit -n 1024 && exec "$@"', 'sh', process.execPath, MAIN, 'serve'];
  stack.service = Object.assign(new Program('sh', limited, stack.env), { url: '' });
  stack.services.push(stack.service);
  stack.service.url = (await stack.service.printed(/"url":"([^"]+)","msg":"listening"/))[1]!;
});
afterAll(() => stack.stop());

async function expectAllElseToGoOn() {
  const { account, hook } = await stack.customer();
  await account.report();
  await hook.entry({ status: 'succeeded' });
  expect(await bodyOf(200, stack.as().get('/readyz'))).toMatchObject({ postgres: 'up' });
  return account;
}

test('of a thousand feed readers, those that there is no room for get 503, and all else goes on', async () => {
  const { waiting_readers: room } = stack.logs().find(({ descriptors }) => descriptors === 1024);
  const accounts = await Promise.all(Array.from({ length: 50 }, () => stack.account()));
  const replies: Reply[] = [];
  const readers: Promise<unknown>[] = [];
  for (const { api } of accounts) {
    for (let n = 0; n < 20; n++)
      readers.push(api.get('/v1/events?wait=25').then((reply) => replies.push(reply)));
    if (readers.length % 100 === 0)
      await eventually(() => expect(replies.length).toBeGreaterThanOrEqual(readers.length - room));
  }
  expect(new Set(replies.map(({ status, body }) => `${status} ${body.code}`))).toEqual(
    new Set(['503 overloaded']),
  );
  expect(replies).toHaveLength(1000 - room);

  // A reader that need not wait is served.
  const { api } = await expectAllElseToGoOn();
  expect((await bodyOf(200, api.get('/v1/events?wait=25'))).data).toHaveLength(1);

  await Promise.all(accounts.map((account) => account.report()));
  await Promise.all(readers);
  expect(replies.filter(({ status }) => status === 200)).toHaveLength(room);
  await bodyOf(200, api.get('/v1/events?wait=1&after=now'));
});

test('connections that are silent, idle or stalled lock nobody out, and end no waiting reader', async () => {
  const account = await stack.account();
  const reader = account.api.get('/v1/events?wait=25');
  await bodyOf(200, account.api.get('/v1/events'));
  const { hostname, port } = new URL(stack.service.url);
  const beginnings = [
    '',
    'GET /healthz HTTP/1.1\r\nHost: x\r\n\r\n',
    'GET /healthz HTTP/1.1\r\nHo',
    `POST /v1/platform/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer ${stack.platformToken}\r\n` +
      'Content-Type: application/json\r\nContent-Length: 100\r\n\r\n{',
  ];
  const sockets: Socket[] = [];
  try {
    for (let n = 0; n < 1200; n++) {
      const socket = connect(Number(port), hostname).on('error', () => undefined);
      sockets.push(socket.resume());
      await once(socket, 'connect');
      socket.write(beginnings[n % beginnings.length]!);
    }
    await eventually(() => expect(sockets.filter(({ closed }) => !closed).length).toBeLessThanOrEqual(256));
    await expectAllElseToGoOn();
    await account.report();
    await bodyOf(200, reader);
  } finally {
    for (const socket of sockets) socket.destroy();
  }
});

test('while a slow request has all that the API may use, others get 503 overloaded, and sending goes on', async () => {
  let answer: (() => void) | undefined;
  const { account, hook } = await stack.customer((_request, response) => {
    answer = () => response.writeHead(204).end();
  });
  await account.report();
  await hook.received(1);
  await stack.sql(`
    CREATE FUNCTION linger() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      WHILE NOT pg_try_advisory_xact_lock(1) LOOP PERFORM pg_sleep(0.05); END LOOP;
      RETURN NEW;
    END $$;
    CREATE TRIGGER linger BEFORE INSERT ON api_keys FOR EACH ROW EXECUTE FUNCTION linger()`);
  const lock = await holdLocks(stack.env.DATABASE_URL!, 'SELECT pg_advisory_xact_lock(1)');
  const slow = stack.account();
  const sleeping = `SELECT FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'`;
  await eventually(async () => expect(await stack.sql(sleeping)).toHaveLength(1));

  const refused = account.api.get('/v1/webhooks');
  answer!();
  await eventually(async () =>
    expect(await stack.sql('SELECT status FROM deliveries WHERE receiver_id = $1', [hook.id])).toEqual([
      { status: 'succeeded' },
    ]),
  );
  expect(await refused).toMatchObject({ status: 503, body: { code: 'overloaded' } });
  expect(await bodyOf(200, stack.as().get('/readyz'))).toMatchObject({ postgres: 'up', worker: 'up' });
  await lock.release();
  await slow;
  expect(stack.service.output).not.toContain('unavailable');
});
