import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { VERSION as KIT_VERSION } from '../../packages/receiver/src/version.js';
import { VERSION } from '../../src/telemetry/version.js';
import { createDatabase, dumpOf } from '../support/database.js';
import { runCli } from '../support/process.js';

test.each(['dev', 'serve', 'migrate', 'restore', 'rekey', 'listen', 'verify', 'send'])(
  '%s has help',
  async (command) => {
    expect(await runCli([command, '--help'])).toEqual({
      code: 0,
      output: expect.stringContaining(`Usage: olesa-webhooks ${command}`),
    });
  },
);

test("--version prints the version, which is the kit's too", async () => {
  expect(await runCli(['--version'])).toEqual({ code: 0, output: `${VERSION}\n` });
  expect([KIT_VERSION, JSON.parse(await readFile('packages/receiver/package.json', 'utf8')).version]).toEqual(
    [VERSION, VERSION],
  );
});

test.each([
  ['serv', 2, 'Did you mean serve?'],
  ['serve --role boss', 2, 'all, api, worker'],
  ['dev --port 70000', 2, 'from 0 to 65535'],
  ['listen', 2, 'OLESA_WEBHOOK_SECRET'],
  ['listen --secret olesa_key_a', 2, 'An API key'],
  ['listen --status 99', 2, 'from 200 to 599'],
  ['verify', 2, '--body'],
  ['verify --secret s --body -', 2, '--headers'],
  ['verify --secret s --body nowhere -H X-Olesa-Timestamp:1', 2, 'ENOENT'],
  ['verify --secret s --body /dev/zero -H X-Olesa-Timestamp:1', 2, 'over 1 MiB'],
  ['verify --secret s --body - -H a --at 09:00', 2, '--at'],
  ['send --secret whsec_a', 2, 'takes a URL'],
  ['migrate', 1, 'DATABASE_URL'],
  ['restore', 2, '--log'],
  ['restore --log a --since yesterday', 2, '--since'],
])('"%s" exits with %i and one line', async (line, code, cause) => {
  const result = await runCli(line.split(' '));
  expect(result).toEqual({ code, output: expect.stringMatching(/^olesa-webhooks: .*\n$/) });
  expect(result.output).toContain(cause);
});

test.each(['dev', 'serve', 'migrate', 'rekey'])(
  'a misspelt setting stops %s before it touches the database',
  async (command) => {
    const folder = await mkdtemp(join(tmpdir(), 'olesa-misspelt-'));
    const env = {
      DATABASE_URL: await createDatabase(),
      TEMPORAL_ADDRESS: process.env.TEST_TEMPORAL_ADDRESS,
      PORT: '0',
      OLESA_PLATFORM_TOKEN: 't'.repeat(32),
      OLESA_ENCRYPTION_KEYS: Buffer.alloc(32).toString('base64'),
      OLESA_RETENTION_DAY: '365',
    };
    const result = await runCli(command === 'dev' ? [command, '--data-dir', folder] : [command], env);
    await rm(folder, { recursive: true });

    expect(result).toEqual({
      code: 1,
      output: 'olesa-webhooks: OLESA_RETENTION_DAY is not a setting. Did you mean OLESA_RETENTION_DAYS?\n',
    });
    expect(await dumpOf(env.DATABASE_URL)).toBe('');
  },
);
