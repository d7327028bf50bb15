/** The half of the outbox that runs where a run ends. `relay.ts` is the other. */
import type pg from 'pg';
import type { components } from './openapi.js';

export type Report = components['schemas']['Report'];

/**
 * The report is `json`, since `jsonb` refuses the NUL that an output may hold. `CREATE INDEX IF NOT EXISTS` would not
 * do: it locks the table even when the index exists, and runs that end would queue behind it.
 */
export const SCHEMA = `
  DO $$ BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('webhook_outbox'));
    IF to_regclass('webhook_outbox') IS NULL THEN
      CREATE TABLE webhook_outbox (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        report json NOT NULL,
        refusal text -- set once it has been refused for good
      );
      CREATE INDEX webhook_outbox_unsent ON webhook_outbox (id) WHERE refusal IS NULL;
    END IF;
  END $$`;

/** Call it in the transaction that marks the run as ended. Then both are stored, or neither. */
export async function addReport(transaction: pg.ClientBase, report: Report): Promise<void> {
  // Without a time of its own, a run that waits here would count as finished when it is sent.
  const timed = { ...report, finished_at: report.finished_at ?? new Date().toISOString() };
  await transaction.query('INSERT INTO webhook_outbox (report) VALUES ($1)', [JSON.stringify(timed)]);
}
