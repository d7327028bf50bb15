import { expect, test } from '@jest/globals';
import { VERSION } from '../../src/telemetry/version.js';
import { runCli } from '../support/process.js';

test.each(['dev', 'serve', 'migrate', 'rekey', 'listen', 'verify'])('%s has help', async (command) => {
  expect(await runCli([command, '--help'])).toEqual({
    code: 0,
    output: expect.stringContaining(`Usage: olesa-webhooks ${command}`),
  });
});

test('--version prints the version', async () => {
  expect(await runCli(['--version'])).toEqual({ code: 0, output: `${VERSION}\n` });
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
  ['migrate', 1, 'DATABASE_URL'],
])('"%s" exits with %i and one line', async (line, code, cause) => {
  const result = await runCli(line.split(' '));
  expect(result).toEqual({ code, output: expect.stringMatching(/^olesa-webhooks: .*\n$/) });
  expect(result.output).toContain(cause);
});
