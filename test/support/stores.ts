import { randomUUID } from 'node:crypto';
import { Database } from '../../src/db/database.js';
import { migrate } from '../../src/db/migrate.js';
import { Stores } from '../../src/db/stores.js';
import { reportSchema } from '../../src/domain/report.js';
import { reportFor } from './api.js';
import { createDatabase } from './database.js';

export const reportOf = (accountId: string, fields: object = {}) =>
  reportSchema.parse(reportFor(accountId, fields));

/** The stores on a new database, with no dispatcher or worker to move anything. */
export async function openStores(caps = { perReceiver: 32, perAccount: 64, total: 512 }) {
  const url = await createDatabase();
  await migrate(url);
  const db = await Database.open(url);
  const stores = new Stores(db, { retentionDays: 30, caps, sendTimeoutMs: 15_000 });
  return {
    db,
    stores,
    connect: (accountId: string, fields: object = {}) =>
      stores.receivers.create({
        id: randomUUID(),
        accountId,
        url: 'https://hooks.example.test/',
        sealedSecret: 'v1.none.',
        ...fields,
      }),
    accept: (accountId: string, count = 1) =>
      stores.events.accept(Array.from({ length: count }, () => reportOf(accountId))),
  };
}
