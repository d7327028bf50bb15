import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmod, copyFile, mkdir, mkdtemp, rm, stat } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, expect, test } from '@jest/globals';
import { postgresFiles } from '../../src/local/postgres-cluster.js';
import { startPostgres } from '../../src/local/postgres.js';
import { bodyOf } from '../support/api.js';
import { paste, prepareChanges, SENDS_NOTHING, stopAndSaveLog } from '../support/changes.js';
import { dumpOf, sql } from '../support/database.js';
import { runCli } from '../support/process.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const run = promisify(execFile);
const ADMIN_URL = process.env.TEST_POSTGRES_URL!;
const cleanups: (() => Promise<unknown>)[] = [];

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

const ENTRIES = `
  SELECT entry_id, at, action, account_id, subject_id, receiver_id, fields, host, actor_type, actor_id FROM audit_log ORDER BY at, entry_id`;

/** Follows the runbook. `backUp` takes the backup, and returns what brings it back and sets `DATABASE_URL`. */
async function disaster(stack: Stack, backUp: () => Promise<() => Promise<void>>, between = async () => {}) {
  cleanups.push(() => stack.stop());
  const processes = [await stack.serve('api', SENDS_NOTHING), await stack.serve('api', SENDS_NOTHING)];
  const changes = await prepareChanges(stack);
  const { account: reader, hook } = await stack.customer();
  const read = (after: string) => reader.api.get(`/v1/events?after=${after}`);
  await reader.report();
  const { next_cursor: inBackup } = await bodyOf(200, reader.api.get('/v1/events'));
  const bringBack = await backUp();

  await changes.make(processes);
  const lost = [await reader.report(), await reader.report()];
  const { next_cursor: afterBackup } = await bodyOf(200, read(inBackup));
  const shortLived = await reader.connect(hook.server);
  await shortLived.disable();
  const entries = await stack.sql(ENTRIES);
  const log = await stopAndSaveLog(stack);
  await bringBack();
  await between();

  const output = await paste(stack, 'backup.md', 'olesa-webhooks restore');
  const [, HOLD] = /DELETE \/v1\/platform\/holds\/(\S+)/.exec(output)!;
  expect(output).not.toMatch(/may not have|Not done/);
  for (const left of [
    'API keys are newer',
    'receivers are newer',
    'new.type',
    'stay paused',
    'took over',
    'other holds',
  ])
    expect(output).toContain(left);
  const again = await runCli(
    ['restore', '--log', '-', '--log', join(stack.folder, 'olesa.log')],
    stack.env,
    log,
  );
  expect(again).toEqual({ code: 0, output });
  const restored = await stack.sql(ENTRIES);
  expect(restored.filter(({ subject_id }) => subject_id !== HOLD)).toEqual(entries);

  await stack.serve();
  await changes.reportAgain();
  const fresh = await reader.report();
  for (const { run_id } of lost.toReversed()) await reader.report({ run_id });
  expect(changes.sent()).toEqual([]);
  await paste(stack, 'backup.md', '$HOLD', { HOLD });

  await changes.check();
  expect((await bodyOf(200, read(inBackup))).data.map(({ id }: any) => id)).toEqual(
    [fresh, ...lost.toReversed()].map(({ event_id }) => event_id),
  );
  await bodyOf(410, read(afterBackup));
  const receivers = [{ account_id: reader.id, id: shortLived.id, url: hook.server.url, secret: hook.secret }];
  expect(
    JSON.stringify(await bodyOf(200, stack.platform.post('/v1/platform/receivers/import', { receivers }))),
  ).toContain('receiver_disabled');
  return { reader };
}

test('a dump is restored by the runbook, twice over, and no ending is undone', async () => {
  const stack = await new Stack().prepare();
  const drop = () => sql(ADMIN_URL, 'DROP DATABASE IF EXISTS olesa_restored WITH (FORCE)');
  cleanups.push(drop);
  const bringBack = async () => {
    stack.env.DATABASE_URL = new URL('olesa_restored', ADMIN_URL).href;
    await paste(stack, 'backup.md', 'pg_restore', { ADMIN_URL, OWNER: new URL(ADMIN_URL).username });
  };
  const refuseBadLogs = async () => {
    const lines = stack.logs().map((line) => JSON.stringify(line));
    const without = (text: string) => lines.filter((line) => !line.includes(text));
    const [{ id }] = await stack.sql('TABLE installation');
    const [{ last_number }] = await stack.sql('TABLE audit_position');
    const logs: [string[], string][] = [
      [[], 'has no "trail"'],
      [
        stack
          .logs()
          .filter(({ number }) => number > +last_number + 1)
          .map((line) => JSON.stringify(line)),
        'does not cover',
      ],
      [without('"api_key.revoked"'), 'are missing'],
      [lines.map((line) => line.replace(id, randomUUID())), "another installation's"],
    ];
    const dumps = new Set<string>();
    for (const [log, why] of logs) {
      const result = await runCli(['restore', '--log', '-'], stack.env, log.join('\n'));
      expect(result).toEqual({ code: 1, output: expect.stringContaining(why) });
      dumps.add(await dumpOf(stack.env.DATABASE_URL!));
    }
    expect(dumps.size).toBe(1);
    expect(await stack.sql('SELECT FROM holds WHERE account_id IS NULL AND host IS NULL')).toHaveLength(1);
    const args = ['restore', '--accept-gaps', '--log', '-'];
    const withGap = await runCli(args, stack.env, without('"api_key.revoked"').join('\n'));
    expect(withGap).toEqual({ code: 0, output: expect.not.stringContaining('api_key.revoked') });
  };
  const { reader } = await disaster(
    stack,
    () => paste(stack, 'backup.md', 'pg_dump').then(() => bringBack),
    refuseBadLogs,
  );

  // The restored database is lost too, and the same dump is all there is.
  const erasure = `/v1/platform/accounts/${reader.id}`;
  await bodyOf(204, stack.platform.delete(erasure));
  const state = async () => [
    await stack.sql('SELECT id FROM api_keys WHERE revoked_at IS NULL ORDER BY id'),
    await stack.sql('SELECT id, disabled_at IS NULL, paused_at IS NULL AS runs FROM receivers ORDER BY id'),
  ];
  const before = await state();
  await stopAndSaveLog(stack);
  await drop();
  await bringBack();
  expect(await paste(stack, 'backup.md', 'olesa-webhooks restore')).toContain(
    `account.erased account ${reader.id}`,
  );
  expect(await state()).toEqual(before);
}, 240_000);

test('a recovery to a point in time is finished by the runbook, and no ending is undone', async () => {
  const folder = await mkdtemp(join(tmpdir(), 'olesa-recovery-'));
  cleanups.push(() => rm(folder, { recursive: true, force: true }));
  const ARCHIVE = join(folder, 'archive');
  const [from, to] = [postgresFiles(join(folder, 'lost')), postgresFiles(join(folder, 'recovered'))];
  const start = async (dataDir: string, settings = {}) => {
    const server = await startPostgres({ dataDir, env: process.env, settings });
    cleanups.push(() => server.stop('immediate'));
    return server;
  };
  const primary = await start(from.dataDir, { archive_mode: 'on', archive_command: `cp %p ${ARCHIVE}/%f` });
  const { uid, gid } = await stat(from.cluster);
  await chmod(folder, 0o711);
  await mkdir(ARCHIVE);
  await run('chown', [`${uid}:${gid}`, ARCHIVE]);
  const one = async (text: string) => Object.values((await sql(primary.url, text))[0])[0] as string;
  const programs = await one(`SELECT setting FROM pg_config WHERE name = 'BINDIR'`);
  await run(join(programs, 'pg_basebackup'), ['-d', primary.url, '-D', to.cluster, '--checkpoint=fast']);
  await copyFile(from.passwordFile, to.passwordFile);

  const stack = await new Stack().prepare({}, primary.url);
  await disaster(stack, async () => {
    const TARGET = await one('SELECT clock_timestamp()::text');
    return async () => {
      const last = await one('SELECT pg_walfile_name(pg_switch_wal())');
      await eventually(async () =>
        expect(await one('SELECT last_archived_wal FROM pg_stat_archiver')).toBe(last),
      );
      await primary.stop('immediate');
      await paste(stack, 'backup.md', 'recovery_target_time', { PGDATA: to.cluster, ARCHIVE, TARGET });
      await run('chown', ['-R', `${uid}:${gid}`, to.cluster]);
      const { url } = await start(to.dataDir);
      await eventually(async () => expect(await sql(url, 'SELECT WHERE pg_is_in_recovery()')).toEqual([]));
      stack.env.DATABASE_URL = new URL(new URL(stack.env.DATABASE_URL!).pathname, url).href;
    };
  });
}, 240_000);
