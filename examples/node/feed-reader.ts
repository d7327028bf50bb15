/**
 * Gets every event without a public server. The cursor is stored in the same transaction as the work, so a crash
 * neither skips an event nor acts on one twice. Events can still come again, after a restore of the service, so the work
 * passes over those that it has seen.
 */
import { setTimeout } from 'node:timers/promises';
import { act } from './act.js';
import { database } from './database.js';

interface Page {
  data: { id: string }[];
  next_cursor: string;
}

await database.query(`
  SELECT pg_advisory_xact_lock(hashtext('olesa_cursor'));
  CREATE TABLE IF NOT EXISTS olesa_cursor (cursor text NOT NULL);
  INSERT INTO olesa_cursor SELECT '' WHERE NOT EXISTS (TABLE olesa_cursor)`);

/** Waits out the rate limit, so that a page of any length gets read to its end. */
async function get(path: string): Promise<Response> {
  for (;;) {
    const reply = await fetch(`${process.env.OLESA_URL ?? ''}${path}`, {
      headers: { Authorization: `Bearer ${process.env.OLESA_API_KEY ?? ''}` },
      signal: AbortSignal.timeout(35_000),
    });
    if (reply.status !== 429) return reply;
    await reply.body?.cancel();
    await setTimeout(Number(reply.headers.get('Retry-After')) * 1_000 || 1_000);
  }
}

async function readPage(after: string): Promise<Page> {
  const reply = await get(`/v1/events?types=all&tests=true&wait=25&after=${after}`);
  if (reply.status === 410) {
    console.error(
      'The cursor has expired, so events may have been missed. Reading again from the oldest that is kept.',
    );
    return { data: [], next_cursor: '' };
  }
  if (!reply.ok) throw new Error(`${reply.status} ${await reply.text()}`);
  return (await reply.json()) as Page;
}

/** Each event's own bytes, by its id. Parsing a page rounds long numbers, and reorders keys that look like numbers. */
async function readBodies(events: Page['data']): Promise<Map<string, Buffer>> {
  const bodies = new Map<string, Buffer>();
  for (const { id } of events) {
    const reply = await get(`/v1/events/${id}`);
    const body = Buffer.from(await reply.arrayBuffer());
    if (reply.ok) bodies.set(id, body);
    else if (reply.status === 404 || reply.status === 410) console.error(`${id} is no longer kept.`);
    else throw new Error(`${reply.status} ${body.toString()}`);
  }
  return bodies;
}

async function step(): Promise<void> {
  const after = (await database.query<{ cursor: string }>('TABLE olesa_cursor')).rows[0]?.cursor ?? '';
  const { data, next_cursor } = await readPage(after);
  const bodies = await readBodies(data);

  const client = await database.connect();
  try {
    await client.query('BEGIN');
    // Another instance may have taken this page meanwhile.
    const moved = await client.query('UPDATE olesa_cursor SET cursor = $2 WHERE cursor = $1', [
      after,
      next_cursor,
    ]);
    for (const [id, body] of moved.rowCount ? bodies : []) {
      const stored = await client.query(
        'INSERT INTO olesa_inbox VALUES ($1, $2, NULL) ON CONFLICT DO NOTHING',
        [id, body],
      );
      if (stored.rowCount) await act(client, body);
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
