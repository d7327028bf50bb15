import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from '@jest/globals';
import { DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { BUNDLE_PATH } from '../../src/temporal/bundle.js';
import { Hook } from '../support/account.js';
import { Stack } from '../support/stack.js';
import { isSignedWith } from '../support/verify.js';

const FIXTURES = fileURLToPath(new URL('../fixtures/', import.meta.url));

Runtime.install({ logger: new DefaultLogger('ERROR') });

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
      await stack.sql(read('database.sql'));
      await stack.sql('UPDATE receivers SET url = $1', [server.url]);
      await stack.serve();

      const hook = new Hook(receiver.id, receiver.secret, server, stack.as(apiKey));
      await hook.entry({ id: journal[0].id, status: 'succeeded', attempts: 2 });
      expect(await isSignedWith(hook.secret, server.requests[0]!)).toBe(true);
      expect((await hook.journal()).slice(1)).toMatchObject(journal.slice(1));
      expect((await stack.as(apiKey).get(`/v1/runs/${run.run_id}`)).body).toMatchObject(run);
    } finally {
      await stack.stop();
    }
  });
});
