/** The one place where entries of the audit log are written. */
import { randomUUID } from 'node:crypto';
import { type Actor, type Change, type LoggedEntry, REPLAY } from '../../domain/audit.js';
import type { Session } from '../connection/database.js';
import { type Bound, statement } from '../statement.js';

const insertIf = (condition: string): ((values: { rows: string; actorName: unknown }) => Bound) =>
  statement(`
    WITH given AS MATERIALIZED (
      SELECT nextval(pg_get_serial_sequence('audit_log', 'id')) AS row_id, clock_timestamp() AS at, line, reason, change.*
      FROM jsonb_to_recordset($rows::jsonb) AS (line jsonb, reason text), jsonb_to_record(line) AS change (
        entry uuid, action text, account_id text, id text, receiver_id uuid, fields text[], host text, actor jsonb
      )
      WHERE ${condition}
    ), stored AS (
      INSERT INTO audit_log (
        id, at, entry_id, action, account_id, subject_id, receiver_id, fields, host, reason, actor_type, actor_id, actor_name
      ) OVERRIDING SYSTEM VALUE
      SELECT row_id, at, entry, action, account_id, id, receiver_id, fields, host, reason, actor->>'type', actor->>'id', $actorName
      FROM given
    )
    INSERT INTO unlogged_entries (id, line) SELECT row_id, line || jsonb_build_object('at', at) FROM given
    RETURNING 1`);

function lineOf(change: Change, { type, id, name }: Actor): Omit<LoggedEntry, 'at'> {
  return {
    entry: randomUUID(),
    action: change.action,
    account_id: change.accountId,
    id: change.subjectId,
    receiver_id: change.receiverId,
    actor: { type, id, name: type === 'platform' ? name : undefined },
    fields: change.fields ?? [],
    until: change.until?.toISOString(),
    host: change.host ?? undefined,
  };
}

/**
 * For a transaction that is sent in one round trip, and so cannot check first whether anything will change. An entry is
 * written only if the SQL `condition` is true. The condition may use `change.account_id`, `change.id` and
 * `change.receiver_id`. The statement returns a row for each entry.
 */
export function recordIf(condition: string, actor: Actor, ...changes: Change[]): Bound {
  const rows = changes.map((change) => ({ line: lineOf(change, actor), reason: change.reason }));
  return insertIf(condition)({ rows: JSON.stringify(actor === REPLAY ? [] : rows), actorName: actor.name });
}

/** Call it in the transaction that makes the changes. */
export async function record(
  { query }: Pick<Session, 'query'>,
  actor: Actor,
  ...changes: Change[]
): Promise<void> {
  if (changes.length > 0) await query(...recordIf('true', actor, ...changes));
}
