/** Sends the outbox on. A row goes only once the service has its report, and a repeat is harmless, so no crash loses a run. */
import { setTimeout } from 'node:timers/promises';
import createClient from 'openapi-fetch';
import pg from 'pg';
import type { paths } from './openapi.js';
import { type Report, SCHEMA } from './outbox.js';

const IDLE_MS = 500;
const AFTER_FAILURE_MS = 2_000;

/** No more once they make 4 MB. */
const NEXT_BATCH = `
  SELECT id, report FROM (
    SELECT *, sum(bytes) OVER (ORDER BY id) AS total, row_number() OVER (ORDER BY id) AS place
    FROM (SELECT *, octet_length(report::text) AS bytes FROM webhook_outbox WHERE refusal IS NULL ORDER BY id LIMIT $1) oldest
  ) counted WHERE total <= 4e6 OR place = 1 ORDER BY id`;

const database = new pg.Pool({ connectionString: process.env.DATABASE_URL, connectionTimeoutMillis: 5_000 });
database.on('error', (error) => console.error(`An idle connection broke: ${error.message}`));

const olesa = createClient<paths>({
  baseUrl: process.env.OLESA_URL,
  headers: { Authorization: `Bearer ${process.env.OLESA_PLATFORM_TOKEN ?? ''}` },
});

async function setAside(id: string | undefined, refusal: string): Promise<void> {
  console.error(`Report ${id ?? ''} is set aside: ${refusal}`);
  await database.query('UPDATE webhook_outbox SET refusal = $2 WHERE id = $1', [id, refusal]);
}

/** Returns how long to wait before the next. */
async function sendBatch(most = 500): Promise<number> {
  const { rows } = await database.query<{ id: string; report: Report }>(NEXT_BATCH, [most]);
  if (rows.length === 0) return IDLE_MS;

  const { data, response } = await olesa.POST('/v1/platform/runs/batch', {
    body: { runs: rows.map(({ report }) => report) },
    signal: AbortSignal.timeout(60_000),
  });
  if (response.status === 413) {
    if (rows.length > 1) return sendBatch(Math.floor(rows.length / 2));
    return setAside(rows[0]?.id, 'body_too_large').then(() => 0);
  }
  // Any other refusal of a whole batch, such as a 408, a 5xx or a wrong token, says nothing of its reports.
  if (!data) {
    console.error(`The service answered ${response.status}. Will try again.`);
    return Number(response.headers.get('Retry-After')) * 1_000 || AFTER_FAILURE_MS;
  }

  const done: (string | undefined)[] = [];
  for (const [n, result] of data.results.entries()) {
    // An erased account's text must not be kept here either.
    if (!('error' in result) || result.error.code === 'account_erased') done.push(rows[n]?.id);
    else await setAside(rows[n]?.id, `${result.error.code}: ${result.error.detail}`);
  }
  await database.query('DELETE FROM webhook_outbox WHERE id = ANY ($1)', [done]);
  return 0;
}

await database.query(SCHEMA);
for (;;) {
  const waitMs = await sendBatch().catch((error: unknown) => {
    console.error(`Will try again: ${String(error)}`);
    return AFTER_FAILURE_MS;
  });
  await setTimeout(waitMs);
}
