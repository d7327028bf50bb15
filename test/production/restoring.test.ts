import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { bodyOf } from '../support/api.js';
import { dumpOf, sql } from '../support/database.js';
import { snippet } from '../support/docs.js';
import { type Env, MAIN, Program } from '../support/process.js';
import { Stack } from '../support/stack.js';

const stack = new Stack();
const ADMIN_URL = process.env.TEST_POSTGRES_URL!;

afterAll(async () => {
  await stack.stop();
  await sql(ADMIN_URL, 'DROP DATABASE IF EXISTS olesa_restored WITH (FORCE)');
});

/** Runs the block of the page that holds `marker`, as written. */
async function paste(marker: string, env: Env = {}): Promise<string> {
  const [{ setting: programs }] = await sql(ADMIN_URL, `SELECT setting FROM pg_config WHERE name = 'BINDIR'`);
  const PATH = `${programs}:${stack.folder}:${process.env.PATH!}`;
  const shell = new Program(
    'sh',
    ['-ec', snippet('backup.md', marker)],
    { ...stack.env, PATH, OLESA: stack.service.url, ...env },
    { cwd: stack.folder },
  );
  expect([await shell.exited, shell.output]).toEqual([0, expect.any(String)]);
  return shell.output;
}

test('by the runbook, a restore keeps every event, and what was ended since stays ended', async () => {
  await stack.start();
  await writeFile(join(stack.folder, 'olesa-webhooks'), `#!/bin/sh\nexec node ${MAIN} "$@"`, { mode: 0o755 });
  const [kept, disabled, rotated, moved, erased, held, paused] = await Promise.all(
    [0, 1, 2, 3, 4, 5, 6].map(() => stack.customer()),
  );
  const all = [kept!, disabled!, rotated!, moved!, erased!, held!, paused!];
  const pathOf = ({ account }: (typeof all)[number]) => `/v1/platform/accounts/${account.id}`;
  const hold = (fields: object) =>
    bodyOf(201, stack.platform.post('/v1/platform/holds', { reason: 'Why', ...fields }));
  const revoked = await bodyOf(201, stack.platform.post(`${pathOf(kept!)}/api-keys`, { scopes: ['agents'] }));
  const link = (await bodyOf(201, stack.platform.post(`${pathOf(kept!)}/portal-sessions`))).url.split(
    '#token=',
  )[1];
  const lifted = await hold({ all: true });
  for (const { account } of all) await account.report();
  const forgotten = [
    await held!.account.report({ output: 'hush' }),
    await held!.account.report({ output: 'hush' }),
  ];
  await paste('pg_dump');

  // With no Temporal, nothing is sent when the hold is lifted.
  await stack.service.stop();
  await stack.serve('api', { TEMPORAL_NAMESPACE: 'missing' });
  await stack.platform.delete(`${pathOf(kept!)}/api-keys/${revoked.id}`);
  await stack.platform.delete(`${pathOf(kept!)}/portal-sessions`);
  await disabled!.hook.disable();
  const { secret } = await bodyOf(200, rotated!.account.api.post(`${rotated!.hook.path}/rotate-secret`));
  await moved!.account.api.call('PATCH', moved!.hook.path, { url: `${moved!.hook.server.url}/new` });
  await stack.platform.delete(pathOf(erased!));
  await hold({ account_id: held!.account.id });
  for (const { id } of [await hold({ host: kept!.hook.server.name }), lifted])
    await stack.platform.delete(`/v1/platform/holds/${id}`);
  for (const { account, hook } of [kept!, paused!]) await account.api.post(`${hook.path}/pause`);
  await kept!.account.api.post(`${kept!.hook.path}/resume`);
  for (const path of [`runs/${forgotten[0].run_id}`, `events/${forgotten[1].event_id}`])
    await stack.platform.delete(`${pathOf(held!)}/${path}`);
  await stack.service.stop('SIGTERM');
  const log = stack.services.map(({ output }) => output).join('');
  for (const each of [secret, revoked.key, link]) expect(log).not.toContain(each);
  await writeFile(join(stack.folder, 'olesa.log'), log);

  stack.env.DATABASE_URL = new URL('olesa_restored', ADMIN_URL).href;
  const [, HOLD] = /holds\/(\S+)/.exec(
    await paste('pg_restore', { ADMIN_URL, OWNER: new URL(ADMIN_URL).username }),
  )!;
  await stack.serve();
  expect((await paste('jq -nrR')).match(/^\d+/gm)).toEqual([
    '204',
    '204',
    '204',
    '200',
    '200',
    '204',
    '201',
    '404',
    '204',
    '200',
    '204',
    '204',
  ]);
  expect(all.flatMap(({ hook }) => hook.server.requests)).toEqual([]);
  await paste('$HOLD', { HOLD });

  await kept!.hook.entry({ status: 'succeeded' });
  await disabled!.hook.entry({ status: 'cancelled' });
  for (const { hook } of [rotated!, moved!, paused!]) await hook.entry({ waiting_for: 'resume' });
  expect(await held!.hook.journal('status=pending')).toMatchObject([{ waiting_for: 'hold' }]);
  for (const token of [revoked.key, link, erased!.account.key])
    await bodyOf(401, stack.as(token).get('/v1/me'));
  expect(await dumpOf(stack.env.DATABASE_URL)).not.toMatch(new RegExp(`${erased!.account.id}|hush`));
  expect(all.flatMap(({ hook }) => hook.server.requests)).toHaveLength(1);
});
