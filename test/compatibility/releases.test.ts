import { randomUUID } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { BUNDLE_PATH } from '../../src/temporal/bundle.js';
import { Hook } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { Stack } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';

const FIXTURES = fileURLToPath(new URL('../fixtures/', import.meta.url));

Runtime.install({ logger: new DefaultLogger('ERROR') });

/** A dump empties `search_path`, and the next query gets the same connection. */
const load = (stack: Stack, dump: string) => stack.sql(`${dump}\nRESET ALL`);

describe.each(readdirSync(FIXTURES))('what %s stored', (version) => {
  const read = (name: string) => readFileSync(`${FIXTURES}${version}/${name}`, 'utf8');

  test('every workflow history replays', async () => {
    const names = readdirSync(FIXTURES + version).filter((name) => name.endsWith('.history.json'));
    const histories = names.map((workflowId) => ({ workflowId, history: JSON.parse(read(workflowId)) }));
    const results = [];
    for await (const { workflowId, error } of Worker.runReplayHistories(
      { workflowBundle: { codePath: BUNDLE_PATH } },
      histories,
    )) {
      results.push([workflowId, error?.message]);
    }
    expect(results).toEqual(names.map((name) => [name, undefined]));
    expect(results.length).toBeGreaterThan(5);
  });

  test('the database opens whole, and its pending delivery goes on under the stored secret', async () => {
    const { encryptionKey, apiKey, receiver, run, journal } = JSON.parse(read('facts.json'));
    const stack = await new Stack().prepare({
      OLESA_ENCRYPTION_KEYS: encryptionKey,
      OLESA_RETENTION_DAYS: '36500',
      // As when it was recorded, since an entry's max_attempts follows the setting.
      OLESA_RETRY_MAX_ATTEMPTS: '2',
    });
    try {
      const server = await stack.endpoint();
      await load(stack, read('database.sql'));
      const hook = new Hook(receiver.id, receiver.secret, server, stack.as(apiKey));
      // The recorded server is gone, so nothing is sent until the receiver has the new one's URL.
      await stack.serve('api');
      await bodyOf(200, stack.as(apiKey).call('PATCH', hook.path, { url: server.url }));
      await stack.serve('worker');

      await hook.entry({ id: journal[0].id, status: 'succeeded', attempts: 2 });
      expect(await isSignedWith(hook.secret, server.requests[0]!)).toBe(true);
      expect((await hook.journal()).slice(1)).toMatchObject(journal.slice(1));
      expect((await stack.as(apiKey).get(`/v1/runs/${run.run_id}`)).body).toMatchObject(run);
    } finally {
      await stack.stop();
    }
  });
});

test('the types that 0.3.0 deleted, and what it erased, are told from what it stored', async () => {
  const read = (name: string) => readFileSync(`${FIXTURES}0.3.0/${name}`, 'utf8');
  const { encryptionKey, apiKey } = JSON.parse(read('facts.json'));
  const stack = await new Stack().prepare({ OLESA_ENCRYPTION_KEYS: encryptionKey });
  const erasedEvent = randomUUID();
  try {
    await load(stack, read('database.sql'));
    await stack.sql(`
      UPDATE receivers SET url = '${(await stack.endpoint()).url}', event_types = event_types || '{order.wanted}';
      INSERT INTO events (id, account_id, type, finished_at) VALUES (gen_random_uuid(), 'another', 'order.sent', now());
      INSERT INTO tombstones VALUES (sha256('gone'), now()), (sha256(uuid_send('${erasedEvent}')), now())`);
    await stack.serve();

    await bodyOf(200, stack.as(apiKey).get('/v1/events?types=order.wanted,order.sent'));
    await bodyOf(422, stack.as(apiKey).get('/v1/events?types=order.never'));
    await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/gone/events/${erasedEvent}`));
    // 0.3.0 left the same tombstone for a misspelt account as for a real one.
    await bodyOf(202, stack.platform.delete('/v1/platform/accounts/gone'));
  } finally {
    await stack.stop();
  }
});
