import type { AuditLine, LogPosition } from '../../domain/audit.js';
import type { Database } from '../connection/database.js';

const BATCH = 1_000;
/** The position is logged at least this often, so that a restore can tell a quiet log from a truncated one. */
const POSITION_EVERY_MS = 3_600_000;

/** A process may die between numbering an entry and logging it. Another then logs it, under the same number. */
const ABANDONED = `taken_at < now() - interval '10 seconds'`;

const READ_POSITION = `
  SELECT is_restored OR EXISTS (SELECT FROM unlogged_entries WHERE number IS NULL OR ${ABANDONED}) AS "hasWork",
         json_strip_nulls(json_build_object(
           'installation', (TABLE installation), 'generation', generation, 'number', last_number, 'follows', follows
         )) AS position
  FROM audit_position`;

/** Without a new generation, a restored database would reuse numbers that are already in the log. */
const BEGIN_GENERATION_IF_RESTORED = `
  UPDATE audit_position SET
    generation = greatest((extract(epoch FROM now()) * 1000)::bigint, generation + 1, (follows->>'generation')::bigint + 1),
    last_number = 0, is_restored = false
  WHERE is_restored`;

/** Numbers are given after the commit, so a rollback leaves no gap and no change waits for a counter. */
const TAKE = `
  WITH new AS MATERIALIZED (
    SELECT id, row_number() OVER (ORDER BY id) AS n FROM unlogged_entries WHERE number IS NULL ORDER BY id LIMIT ${BATCH}
  ), position AS (
    UPDATE audit_position SET last_number = last_number + (SELECT count(*) FROM new)
    RETURNING generation, last_number - (SELECT count(*) FROM new) AS before
  ), numbered AS (
    UPDATE unlogged_entries e SET generation = position.generation, number = before + n, taken_at = now()
    FROM new, position WHERE e.id = new.id RETURNING e.*
  ), retaken AS (
    UPDATE unlogged_entries SET taken_at = now() WHERE ${ABANDONED} RETURNING *
  )
  SELECT id, line || jsonb_build_object('installation', (TABLE installation), 'generation', generation, 'number', number) AS line
  FROM (TABLE retaken UNION ALL TABLE numbered) taken ORDER BY generation, number`;

/** Writes the audit log's entries to the process's log, numbered so that a restore can tell if one is missing. */
export class AuditLogger {
  private lastPosition = { number: -1, at: -Infinity };

  constructor(
    private readonly db: Database,
    private readonly write: (line: AuditLine) => void,
  ) {}

  /** Logs every committed entry that is not yet logged, whichever process wrote it. */
  async logEntries(): Promise<void> {
    let taken;
    do {
      [, , taken] = await this.db.atOnce<[unknown[], unknown[], { id: string; line: AuditLine }[]]>(
        ['SELECT FROM audit_position FOR UPDATE', []],
        [BEGIN_GENERATION_IF_RESTORED, []],
        [TAKE, []],
      );
      if (taken.length === 0) return;
      for (const { line } of taken) this.write(line);
      await this.db.query('DELETE FROM unlogged_entries WHERE id = ANY ($1)', [taken.map(({ id }) => id)]);
    } while (taken.length >= BATCH);
  }

  /** Logs the entries that other processes left behind. Then logs the position, if it has changed or is due. */
  async keepUp(): Promise<void> {
    const [{ hasWork, position }] = (await this.db.query(READ_POSITION)) as [
      { hasWork: boolean; position: AuditLine & LogPosition },
    ];
    if (hasWork) return this.logEntries().then(() => this.keepUp());

    const { number, at } = this.lastPosition;
    if (position.number === number && performance.now() - at < POSITION_EVERY_MS) return;
    this.write(position);
    this.lastPosition = { number: position.number, at: performance.now() };
  }
}
