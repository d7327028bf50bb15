import { randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { Keyring } from '../../src/crypto/keyring.js';
import { migrate } from '../../src/db/migrations/migrate.js';
import { connectionTo, createDatabase, dumpOf, sql } from '../support/database.js';
import { runCli } from '../support/process.js';

const FIXTURES = new URL('../fixtures/', import.meta.url);

const URLS = [
  'https://example.test/PRIVATE/a%20b',
  'https://example.test:8443/PRIVATE?next=https://other.test/PRIVATE',
  'https://[2001:db8::1]/PRIVATE',
  'http://[::1]:3000/?PRIVATE=1',
  'https://example.test./?t=PRIVATE',
  'https://example.test?t=PRIVATE',
  'https://example.test/',
];

/** Loads a release's database, and adds disabled receivers. Its own receiver, which is active, gets the first URL. */
async function databaseOf(version: string, copies = 2) {
  const read = (name: string) => readFileSync(new URL(`${version}/${name}`, FIXTURES), 'utf8');
  const { encryptionKey } = JSON.parse(read('facts.json'));
  const url = await createDatabase();
  await sql(url, read('database.sql'));
  await sql(url, 'UPDATE receivers SET url = $1', [URLS[0]]);
  await sql(
    url,
    `INSERT INTO receivers (id, account_id, url, event_types, disabled_at)
     SELECT gen_random_uuid(), 'old', url, '{}', now() FROM unnest($1::text[]) url, generate_series(1, $2)`,
    [URLS, copies],
  );
  await sql(url, 'ANALYZE receivers');
  const keyring = new Keyring([Buffer.from(encryptionKey, 'base64')]);
  const before = await sql(url, 'SELECT id, url FROM receivers ORDER BY id');

  async function expectEncrypted(): Promise<void> {
    const after = await sql(url, 'SELECT id, origin, sealed_url FROM receivers ORDER BY id');
    expect(after.map(({ id, origin, sealed_url }) => [id, origin, keyring.open(sealed_url, id)])).toEqual(
      before.map((row) => [row.id, new URL(row.url).origin, row.url]),
    );
    expect((await dumpOf(url)) + (await statisticsOf(url))).not.toContain('PRIVATE');
  }
  return { url, encryptionKey, keyring, expectEncrypted };
}

const statisticsOf = async (url: string) =>
  JSON.stringify(await sql(url, `SELECT s::text FROM pg_stats s WHERE schemaname = 'public'`));

test.each(['0.1.0', '0.2.0', '0.3.0'])(
  'the URLs that %s stored come back whole, and no path is left in a table or in statistics',
  async (version) => {
    const { url, keyring, expectEncrypted } = await databaseOf(version);
    expect(await statisticsOf(url)).toContain('PRIVATE');
    await migrate(await connectionTo(url), keyring);
    await expectEncrypted();
  },
);

test('the migration is safe to interrupt and to repeat', async () => {
  const { url, keyring, expectEncrypted } = await databaseOf('0.3.0', 200);
  const connection = await connectionTo(url);
  let sealed = 0;
  const seal = (text: string, owner: string) => {
    if (++sealed > 1_200) throw new Error('Interrupted');
    return keyring.seal(text, owner);
  };
  await expect(migrate(connection, { seal, assertHas: (ids) => keyring.assertHas(ids) })).rejects.toThrow(
    'Interrupted',
  );
  expect(await sql(url, 'SELECT FROM receivers WHERE sealed_url IS NOT NULL')).toHaveLength(1_000);
  await expect(migrate(connection)).rejects.toThrow('Set OLESA_ENCRYPTION_KEYS');
  await migrate(connection, keyring);
  await expectEncrypted();

  // As if the process had died between the last step and its record.
  await sql(url, `DELETE FROM migrations WHERE name LIKE 'EncryptUrls%'`);
  expect(await migrate(connection, keyring)).toEqual(['EncryptUrls1799700000000']);
  await expectEncrypted();
});

test('migrate changes nothing without the right keys, and needs them only once', async () => {
  const { url, encryptionKey, expectEncrypted } = await databaseOf('0.3.0');
  const migrateWith = (keys?: string) =>
    runCli(['migrate'], { DATABASE_URL: url, OLESA_ENCRYPTION_KEYS: keys });
  const before = await dumpOf(url);
  expect(await migrateWith()).toEqual({
    code: 1,
    output: expect.stringMatching(/^.*Set OLESA_ENCRYPTION_KEYS as the service has it\.\n$/),
  });
  expect(await migrateWith(randomBytes(32).toString('base64'))).toEqual({
    code: 1,
    output: expect.stringMatching(/^.*OLESA_ENCRYPTION_KEYS lacks the key.*\n$/),
  });
  expect(await dumpOf(url)).toBe(before);

  expect(await migrateWith(encryptionKey)).toMatchObject({ code: 0 });
  await expectEncrypted();
  expect(await migrate(await connectionTo(url))).toEqual([]);
});
