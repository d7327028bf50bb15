import { expect, test } from '@jest/globals';
import { Database } from '../../src/db/connection/database.js';
import { connectionTo, createDatabase, sql } from '../support/database.js';

test.each([
  ['off', 'on'],
  ['local', 'local'],
  ['remote_apply', 'remote_apply'],
])('synchronous_commit = %s is used as %s, with and without a pooler', async (given, used) => {
  const url = await createDatabase();
  await sql(url, `ALTER DATABASE ${new URL(url).pathname.slice(1)} SET synchronous_commit = ${given}`);
  for (const isPooled of [false, true]) {
    const db = await Database.open({ ...(await connectionTo(url)), isPooled }, 1);
    await db.query(`SELECT set_config('synchronous_commit', 'off', true)`);
    const show = 'SHOW synchronous_commit';
    const found = [await db.query(show), await db.transaction(({ query }) => query(show))];
    await db.close();
    expect(found.flat()).toEqual([{ synchronous_commit: used }, { synchronous_commit: used }]);
  }
});
