import pg from 'pg';

export const database = new pg.Pool({
  connectionString: process.env.DATABASE_URL,
  connectionTimeoutMillis: 5_000,
});
database.on('error', (error) => console.error(`An idle connection broke: ${error.message}`));
// One that is in use fails its next query instead. Without a listener, it would end the process.
database.on('connect', (client) => client.on('error', () => undefined));

// The lock lets several instances start at once. The body is bytea, since text and jsonb refuse the NUL that a run's
// output may hold. CREATE INDEX IF NOT EXISTS would lock the inbox at every start.
await database.query(`
  DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('olesa_inbox'));
    IF to_regclass('olesa_inbox') IS NULL THEN
      CREATE TABLE olesa_inbox (
        id uuid PRIMARY KEY,
        body bytea NOT NULL,
        due_at timestamptz DEFAULT now() -- null once it is processed
      );
      CREATE INDEX olesa_inbox_due ON olesa_inbox (due_at) WHERE due_at IS NOT NULL;
    END IF;
    CREATE TABLE IF NOT EXISTS finished_runs (run_id uuid PRIMARY KEY, status text NOT NULL, cost numeric NOT NULL);
  END $$`);
