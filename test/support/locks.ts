import pg from 'pg';

/** Takes locks in a session of its own, and keeps them until `release`. */
export async function holdLocks(url: string, text: string, values?: unknown[]) {
  const client = new pg.Client(url);
  await client.connect();
  await client.query('BEGIN');
  await client.query(text, values);
  return { release: () => client.end() };
}
