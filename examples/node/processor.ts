/** Acts on the stored events. Run as many instances as you like. */
import { setTimeout } from 'node:timers/promises';
import { act } from './act.js';
import { database } from './database.js';

/** Putting the event off first hides it from other processors, and brings it back if this one fails or dies. */
const TAKE_ONE = `
  UPDATE olesa_inbox SET due_at = now() + interval '1 minute'
  WHERE id = (SELECT id FROM olesa_inbox WHERE due_at <= now() ORDER BY due_at LIMIT 1 FOR UPDATE SKIP LOCKED)
  RETURNING id, body`;

/** Returns whether an event was due. */
async function processOne(): Promise<boolean> {
  const [row] = (await database.query<{ id: string; body: Buffer }>(TAKE_ONE)).rows;
  if (!row) return false;
  await act(database, row.body);
  await database.query('UPDATE olesa_inbox SET due_at = NULL WHERE id = $1', [row.id]);
  console.log(`Processed ${row.id}`);
  return true;
}

for (;;) {
  const wasBusy = await processOne().catch((error: unknown) =>
    console.error(`Will try again: ${String(error)}`),
  );
  if (!wasBusy) await setTimeout(1_000);
}
