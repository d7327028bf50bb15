import { spawnSync } from 'node:child_process';
import { appendFile, chown, mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { findConnection } from '../../src/db/connection/connection.js';
import { Database } from '../../src/db/connection/database.js';
import { migrate } from '../../src/db/migrations/migrate.js';
import { postgresFiles } from '../../src/local/postgres-cluster.js';
import { type LocalPostgres, startPostgres } from '../../src/local/postgres.js';
import { createAuthority } from '../support/authority.js';
import { createDatabase, sql } from '../support/database.js';
import { migrateFromAfar } from '../support/other-host.js';
import { eventually } from '../support/wait.js';

let folder: string;
let secure: LocalPostgres;

/** A server that takes only TLS, with a certificate for another name from a private authority. */
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'olesa-tls-'));
  secure = await startPostgres({ dataDir: folder, env: process.env });
  const data = postgresFiles(folder).cluster;
  const [authority, { uid, gid }] = [await createAuthority(), await stat(data)];
  const { key, cert } = await authority.issue(['db.example.test', '192.0.2.1']);
  await writeFile(join(folder, 'root.pem'), authority.rootPem);
  await writeFile(join(folder, 'other.pem'), (await createAuthority()).rootPem);
  for (const [name, text] of Object.entries({ 'server.key': key, 'server.crt': cert })) {
    await writeFile(join(data, name), text, { mode: 0o600 });
    await chown(join(data, name), uid, gid);
  }
  await appendFile(join(data, 'postgresql.conf'), '\nssl = on\n');
  await writeFile(join(data, 'pg_hba.conf'), 'hostssl all all 127.0.0.1/32 scram-sha-256\n');
  await sql(secure.url, 'SELECT pg_reload_conf()').catch(() => undefined);
  await eventually(() => expect(sql(secure.url, 'SELECT')).rejects.toThrow('no encryption'));
});
afterAll(() => secure.stop('immediate').then(() => rm(folder, { recursive: true, force: true })));

const connect = (query: string, env = {}, url = secure.url) =>
  findConnection({ url: `${url}?${query.replace('FOLDER', folder)}`, env: { HOME: folder, ...env } });

test.each([
  ['sslmode=require', true],
  ['sslmode=require&sslrootcert=FOLDER/root.pem', false],
  ['sslmode=verify-ca&sslrootcert=FOLDER/root.pem', false],
])('"%s" connects, and is warned of: %s', async (query, isUnverified) => {
  expect(await connect(query)).toMatchObject({ isUnverified, isPooled: false });
});

test.each([
  ['', /no encryption.*set sslmode=verify-full/],
  ['sslmode=allow', /no encryption/],
  ['sslmode=disable', /no encryption/],
  ['sslmode=require&sslrootcert=FOLDER/other.pem', /certificate/],
  ['sslmode=verify-ca', /certificate/],
  ['sslmode=verify-full', /certificate.*set sslrootcert/],
  ['sslmode=verify-full&sslrootcert=FOLDER/root.pem', /does not match/],
])('"%s" is refused', async (query, why) => {
  await expect(connect(query)).rejects.toThrow(why);
});

test('PGSSLMODE counts unless the URL says otherwise, and require never falls back', async () => {
  const plain = await createDatabase();
  await expect(connect('', { PGSSLMODE: 'require' }, plain)).rejects.toThrow(/does not support SSL/);
  expect((await connect('sslmode=prefer', { PGSSLMODE: 'require' }, plain)).config.ssl).toBe(false);
});

const hasNamespaces = spawnSync('unshare', ['-rn', 'ip', 'link', 'set', 'lo', 'up']).status === 0;

(hasNamespaces ? describe : describe.skip)('a database on another host, with no sslmode', () => {
  const ADVICE = /^olesa-webhooks: DATABASE_URL: .*sslrootcert.*sslmode=disable on a trusted network\.\n$/;
  const trusting = () => ({ PGSSLROOTCERT: join(folder, 'root.pem') });

  test('is reached by verified TLS', async () => {
    const result = await migrateFromAfar(secure.url, { env: trusting() });
    expect(result).toMatchObject({ code: 0, sawPlainText: false });
  });

  test('is refused when its authority is unknown, or its certificate is for another host', async () => {
    const refusal = { code: 1, output: expect.stringMatching(ADVICE), connections: 1, sawPlainText: false };
    expect(await migrateFromAfar(secure.url)).toEqual(refusal);
    expect(await migrateFromAfar(secure.url, { env: trusting(), host: '192.0.2.2' })).toEqual(refusal);
  });

  test('is refused when it has no TLS, until sslmode=disable is set', async () => {
    const plain = await createDatabase();
    expect(await migrateFromAfar(plain)).toMatchObject({
      output: expect.stringMatching(ADVICE),
      sawPlainText: false,
    });
    expect(await migrateFromAfar(`${plain}?sslmode=disable`)).toMatchObject({ code: 0, sawPlainText: true });
  });

  test('is not tried in plain text after its first connection drops', async () => {
    expect(await migrateFromAfar(secure.url, { env: trusting(), dropsFirst: true })).toEqual({
      code: 1,
      output: expect.not.stringContaining('sslmode'),
      connections: 1,
      sawPlainText: false,
    });
  });
});

const OPTIONS = '-c search_path=hooks -c DateStyle=German -c TimeZone=Asia/Kathmandu -c jit=on';

test.each([
  ['PGOPTIONS', '', { PGOPTIONS: OPTIONS }],
  ['?options=', `options=${encodeURIComponent(OPTIONS)}`, {}],
])("%s names the schema, and the service's own settings still apply", async (_, query, env) => {
  const url = await createDatabase();
  await sql(url, 'CREATE SCHEMA hooks');
  const connection = await connect(query, env, url);
  await migrate(connection);
  const db = await Database.open(connection);
  const read = `SELECT 'hooks.receivers'::regclass::text AS name, current_setting('jit') AS jit, timestamptz '2026-01-02 03:04+00' AS at`;
  expect(await db.query(read)).toEqual([
    { name: 'receivers', jit: 'off', at: new Date('2026-01-02T03:04Z') },
  ]);
  await db.close();
});
