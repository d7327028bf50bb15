/** Applies receivers' selections (domain/selection.ts) to stored journal entries. */
import { BUILT_IN_TYPES } from '../../domain/event.js';
import { selectable, type Selection, selectorOf } from '../../domain/selection.js';
import type { Query } from '../connection/database.js';
import { chunksOf } from '../connection/lock-waits.js';

/** A body can take 256 KiB, so only a few are read at once. */
const BODIES_AT_ONCE = 50;

/** SQL for the names of the declared types that an account may not see. */
export const typesHiddenFrom = (accountId: string): string =>
  `SELECT name FROM event_types WHERE ${accountId} <> ALL (accounts)`;

const READ_SELECTION = `
  SELECT event_types AS "eventTypes", kinds, filter, ARRAY(${typesHiddenFrom('r.account_id')}) AS "hiddenTypes"
  FROM receivers r WHERE id = $1`;

const READ_BODIES = 'SELECT id, body FROM events WHERE id = ANY ($1)';

interface Entry {
  eventId: string;
  eventType: string;
  kind: string;
}

/** Keeps the entries whose events the receiver wants now. It reads only the bodies that a filter must see. */
export async function wantedAmong<E extends Entry>(
  query: Query,
  receiverId: string,
  entries: E[],
): Promise<E[]> {
  const [selection] = entries.length > 0 ? await query<Selection>(READ_SELECTION, [receiverId]) : [];
  if (!selection) return [];
  const selector = selectorOf(selection);
  const refusalOf = ({ eventType, kind }: E, body?: Buffer | null): string | null =>
    selector(selectable({ type: eventType, kind, body }));
  if (selection.filter === null) return entries.filter((entry) => !refusalOf(entry));

  const wanted: E[] = [];
  const undecided = entries.filter((entry) => refusalOf(entry) === 'filter');
  for (const chunk of chunksOf(undecided, BODIES_AT_ONCE)) {
    const rows = await query<{ id: string; body: Buffer | null }>(READ_BODIES, [
      chunk.map(({ eventId }) => eventId),
    ]);
    const bodies = new Map(rows.map(({ id, body }) => [id, body]));
    wanted.push(...chunk.filter((entry) => !refusalOf(entry, bodies.get(entry.eventId))));
  }
  return wanted;
}

/** SQL for whether the column `pattern`, such as `order.*`, is a prefix of a type. */
const isPrefixOf = (type: string): string =>
  `pattern LIKE '%*' AND starts_with(${type}, rtrim(pattern, '*'))`;

/** SQL for the names that a receiver's `event_types` cover. */
const coveredTypes = (receiver: string): string => `ARRAY(
  SELECT unnest(${receiver}.event_types)
  UNION SELECT name FROM unnest(${receiver}.event_types) pattern, (
    SELECT name FROM event_types UNION ALL SELECT name FROM deleted_event_types
    UNION ALL SELECT unnest('{${BUILT_IN_TYPES.join()}}'::text[])
  ) known WHERE ${isPrefixOf('name')}
  EXCEPT ${typesHiddenFrom(`${receiver}.account_id`)}
)`;

/** SQL for whether a receiver subscribes to a type, by its name or by a prefix, and may see it. */
export const subscribesTo = (receiver: string, type: string): string => `
  EXISTS (
    SELECT FROM unnest(${receiver}.event_types) pattern
    WHERE pattern = ${type} OR ${isPrefixOf(type)}
  ) AND NOT EXISTS (${typesHiddenFrom(`${receiver}.account_id`)} AND name = ${type})`;

/** SQL for whether the receiver with this id may want a journal entry. It reads no body, so it ignores the `filter`. */
export const mayWant = (receiverId: string, entry: string): string => `
  ${entry}.event_type = ANY ((SELECT ${coveredTypes('r')} FROM receivers r WHERE id = ${receiverId})::text[])
  AND coalesce(${entry}.kind = ANY ((SELECT kinds || ''::text FROM receivers WHERE id = ${receiverId} AND kinds IS NOT NULL)::text[]), true)`;

/**
 * SQL for the undelivered entries that `mayWant` allows, for counts. It has two parts, because no index serves an OR.
 * With no `columns` it reads only an index, and stops at the caller's limit.
 */
export function undeliveredAtMost(receiver: string, columns = ''): string {
  const ofItsTypes = `
    SELECT ${columns} FROM deliveries
    WHERE is_undelivered AND receiver_id = ${receiver}.id AND event_type = ANY (${coveredTypes(receiver)})`;
  return `${ofItsTypes} AND ${receiver}.kinds IS NULL
    UNION ALL ${ofItsTypes} AND ${receiver}.kinds IS NOT NULL AND kind = ANY (${receiver}.kinds || ''::text)`;
}
