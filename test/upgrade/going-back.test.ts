import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { paste, prepareChanges, SENDS_NOTHING, stopAndSaveLog } from '../support/changes.js';
import { createDatabase, dumpOf, restoredCopyOf, sql } from '../support/database.js';
import { cli, runCli } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';
import { buildRelease, RELEASES, type Version } from './release.js';

const stacks: Stack[] = [];

beforeAll(() => Promise.all(Object.values(RELEASES).map(buildRelease)), 900_000);
afterAll(() => Promise.all(stacks.map((stack) => stack.stop())));

async function running(version: Version) {
  const [stack, main] = [await new Stack().prepare(), await buildRelease(RELEASES[version])];
  stacks.push(stack);
  await stack.serve('api', SENDS_NOTHING, main);
  return { stack, main };
}

/** The runbook notes a time in whole seconds, so what came before the backup must be in an earlier second. */
async function backUp(stack: Stack): Promise<string> {
  const next = Math.ceil((Date.now() + 1) / 1_000) * 1_000;
  await eventually(() => expect(Date.now()).toBeGreaterThanOrEqual(next));
  await paste(stack, 'backup.md', 'pg_dump');
  return restoredCopyOf(stack.env.DATABASE_URL!);
}

async function upgrade(stack: Stack) {
  await stack.service.stop('SIGTERM');
  await stack.serve('api', SENDS_NOTHING);
}

const step = (stack: Stack, marker: string) => paste(stack, 'operations.md', marker);

test('going back to 0.3.0 by the runbook keeps every ending, and sending goes on', async () => {
  const { stack, main } = await running('0.3.0');
  const changes = await prepareChanges(stack);
  const backup = await backUp(stack);
  await upgrade(stack);
  await changes.make();
  await bodyOf(201, stack.platform.post('/v1/platform/holds', { reason: 'A bad release', all: true }));
  await stopAndSaveLog(stack);

  stack.env.DATABASE_URL = backup;
  const output = await step(stack, '--no-migrate');
  expect(output).not.toMatch(/Keep the hold|may not have/);
  expect(await step(stack, '--no-migrate')).toBe(output);
  await stack.serve('all', {}, main);
  await step(stack, "grep '^  curl '");
  await changes.reportAgain();
  expect(changes.sent()).toEqual([]);
  await step(stack, 'for hold in');
  await changes.check();
}, 240_000);

test('going back to 0.2.0 names each ending that it cannot repeat, and keeps the hold', async () => {
  const { stack, main } = await running('0.2.0');
  const [{ account, hook }, erased] = [await stack.customer(), await stack.account()];
  const { run_id } = await account.report();
  const backup = await backUp(stack);
  await upgrade(stack);
  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${account.id}/runs/${run_id}`));
  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${erased.id}`));
  await stopAndSaveLog(stack);

  stack.env.DATABASE_URL = backup;
  expect(await step(stack, '--no-migrate')).toMatch(
    new RegExp(`no route for these endings:\\n  run.erased ${run_id}[^]*Keep the hold`),
  );
  await stack.serve('all', {}, main);
  await step(stack, "grep '^  curl '");
  await step(stack, 'for hold in');
  await bodyOf(401, erased.api.get('/v1/me'));
  await hook.entry({ waiting_for: 'hold' });
  expect(hook.server.requests).toEqual([]);
}, 120_000);

test('going back to 0.1.0 is refused, and changes nothing', async () => {
  const stack = await new Stack().prepare({ DATABASE_URL: await createDatabase() });
  stacks.push(stack);
  expect(await cli(['migrate'], stack.env, await buildRelease(RELEASES['0.1.0'])).exited).toBe(0);
  const before = await dumpOf(stack.env.DATABASE_URL!);
  expect(await runCli(['restore', '--no-migrate', '--log', '-'], stack.env)).toEqual({
    code: 1,
    output: expect.stringContaining('0.1.0, which has no holds'),
  });
  expect(await dumpOf(stack.env.DATABASE_URL!)).toBe(before);
});

test("a backup of 0.3.0 needs its time, and then takes that release's lines and this one's", async () => {
  const { stack } = await running('0.3.0');
  const [oldest, { account, hook }] = [await stack.account(), await stack.customer()];
  const backup = await backUp(stack);
  const since = (await readFile(join(stack.folder, 'olesa.began'), 'utf8')).trim();
  // The upgrade then takes the installation's id from another key than the backup's oldest.
  await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${oldest.id}`));
  await upgrade(stack);
  await hook.disable();
  const installation = await stack.sql('TABLE installation');
  await stopAndSaveLog(stack);

  const env = { ...stack.env, DATABASE_URL: backup };
  const restore = (...flags: string[]) =>
    runCli(['restore', '--log', join(stack.folder, 'olesa.log'), ...flags], env);
  for (const flags of [[], ['--accept-gaps']])
    expect(await restore(...flags)).toEqual({ code: 1, output: expect.stringContaining('--since') });
  const first = await restore('--since', since);
  expect(first).toEqual({ code: 0, output: expect.stringContaining('cannot show a gap') });
  expect((await restore('--since', since)).code).toBe(0);
  expect((await restore()).code).toBe(1);
  expect(await sql(backup, 'TABLE installation')).toEqual(installation);

  await stack.serve('api', { ...env, ...SENDS_NOTHING });
  await bodyOf(401, oldest.api.get('/v1/me'));
  expect(await bodyOf(200, account.api.get(hook.path))).toMatchObject({ status: 'disabled' });
}, 120_000);
