/**
 * Gets every event without a public server. The cursor is stored in the same transaction as the work, so a crash
 * neither skips an event nor acts on one twice. Events can still come again, after a restore of the service, so the work
 * passes over those that it has seen.
 */
import { setTimeout } from 'node:timers/promises';
import type { WebhookEvent } from 'olesa-receiver';
import { database } from './database.js';

interface Page {
  data: WebhookEvent[];
  next_cursor: string;
}

await database.query(`
  SELECT pg_advisory_xact_lock(hashtext('olesa_cursor'));
  CREATE TABLE IF NOT EXISTS olesa_cursor (cursor text NOT NULL);
  INSERT INTO olesa_cursor SELECT '' WHERE NOT EXISTS (TABLE olesa_cursor)`);

async function readPage(after: string): Promise<Page> {
  const reply = await fetch(`${process.env.OLESA_URL ?? ''}/v1/events?wait=25&after=${after}`, {
    headers: { Authorization: `Bearer ${process.env.OLESA_API_KEY ?? ''}` },
    signal: AbortSignal.timeout(35_000),
  });
  if (reply.status === 410) {
    console.error(
      'The cursor has expired, so events may have been missed. Reading again from the oldest that is kept.',
    );
    return { data: [], next_cursor: '' };
  }
  if (!reply.ok) throw new Error(`${reply.status} ${await reply.text()}`);
  return (await reply.json()) as Page;
}

async function step(): Promise<void> {
  const after = (await database.query<{ cursor: string }>('TABLE olesa_cursor')).rows[0]?.cursor ?? '';
  const { data, next_cursor } = await readPage(after);

  const client = await database.connect();
  try {
    await client.query('BEGIN');
    // Another instance may have taken this page meanwhile.
    const moved = await client.query('UPDATE olesa_cursor SET cursor = $2 WHERE cursor = $1', [
      after,
      next_cursor,
    ]);
    for (const { data: run } of moved.rowCount ? data : []) {
      // Your own work goes here.
      await client.query('INSERT INTO finished_runs VALUES ($1, $2, $3) ON CONFLICT DO NOTHING', [
        run.run_id,
        run.status,
        run.cost,
      ]);
    }
    await client.query('COMMIT');
    client.release();
  } catch (error) {
    // Closing the connection rolls the transaction back.
    client.release(true);
    throw error;
  }
}

for (;;) {
  await step().catch((error: unknown) => {
    console.error(`Will try again: ${String(error)}`);
    return setTimeout(1_000);
  });
}
