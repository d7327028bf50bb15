import { appendFile, chown, mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { findConnection } from '../../src/db/connection.js';
import { Database } from '../../src/db/database.js';
import { migrate } from '../../src/db/migrate.js';
import { postgresFiles } from '../../src/local/postgres-cluster.js';
import { type LocalPostgres, startPostgres } from '../../src/local/postgres.js';
import { createAuthority } from '../support/authority.js';
import { createDatabase, sql } from '../support/database.js';
import { eventually } from '../support/wait.js';

let folder: string;
let secure: LocalPostgres;

/** A server that takes only TLS, with a certificate for another name from a private authority. */
beforeAll(async () => {
  folder = await mkdtemp(join(tmpdir(), 'olesa-tls-'));
  secure = await startPostgres({ dataDir: folder, env: process.env });
  const data = postgresFiles(folder).cluster;
  const [authority, { uid, gid }] = [await createAuthority(), await stat(data)];
  const { key, cert } = await authority.issue(['db.example.test']);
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
  ['', false],
  ['sslmode=allow', false],
  ['sslmode=require', true],
  ['sslmode=require&sslrootcert=FOLDER/root.pem', false],
  ['sslmode=verify-ca&sslrootcert=FOLDER/root.pem', false],
])('"%s" connects, and is warned of: %s', async (query, isUnverified) => {
  expect(await connect(query)).toMatchObject({ isUnverified, isPooled: false });
});

test.each([
  ['sslmode=disable', /no encryption/],
  ['sslmode=require&sslrootcert=FOLDER/other.pem', /certificate/],
  ['sslmode=verify-ca', /certificate/],
  ['ssl=true', /certificate/],
  ['sslmode=verify-full&sslrootcert=FOLDER/root.pem', /does not match/],
  ['sslmode=required', /sslmode must be one of/],
])('"%s" is refused', async (query, why) => {
  await expect(connect(query)).rejects.toThrow(why);
});

test('PGSSLMODE counts unless the URL says otherwise, and require never falls back', async () => {
  const plain = await createDatabase();
  await expect(connect('', { PGSSLMODE: 'require' }, plain)).rejects.toThrow(/does not support SSL/);
  expect((await connect('sslmode=prefer', { PGSSLMODE: 'require' }, plain)).config.ssl).toBe(false);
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
