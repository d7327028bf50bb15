/**
 * A receiver gets the runs that finish while it is active, and the runs that it inherits from a receiver it replaces. A
 * run is reported some time after it finishes, so without inheritance a replacement would lose runs.
 */
import { statement } from '../statement.js';

/** SQL for the finishing times of the runs that a receiver is owed. A report may give its time in whole seconds. */
export const owedTo = (receiver: string): string => `(
  (${receiver}.inherited + tstzmultirange(tstzrange(date_trunc('second', ${receiver}.created_at), NULL)))
  * tstzmultirange(tstzrange(NULL, ${receiver}.disabled_at, '(]'))
)`;

/**
 * A new receiver inherits from its account's other active receivers with the same URL. `OFFSET 0` makes the planner
 * look them up by account.
 */
export const inheritFromSameUrl = statement(`
  UPDATE receivers SET inherited = predecessors.owed FROM (
    SELECT heir.id, range_agg(period) AS owed
    FROM receivers heir, LATERAL (SELECT * FROM receivers WHERE account_id = heir.account_id OFFSET 0) older,
         unnest(${owedTo('older')}) period
    WHERE heir.id = ANY ($ids) AND older.url = heir.url AND older.id <> ALL ($ids) AND older.disabled_at IS NULL
    GROUP BY heir.id
  ) predecessors WHERE receivers.id = ANY ($ids) AND receivers.id = predecessors.id`);

export const takeOver = statement(`
  UPDATE receivers taker SET inherited = taker.inherited + ${owedTo('giver')} FROM receivers giver
  WHERE taker.id = $to AND taker.disabled_at IS NULL AND giver.id = $from AND giver.account_id = taker.account_id`);

/** SQL for whether a takeover would give receiver `to` any runs that it has not already inherited. */
export const wouldInherit = (to: string, from: string): string => `EXISTS (
  SELECT FROM receivers taker, receivers giver
  WHERE taker.id = ${to} AND taker.disabled_at IS NULL AND giver.id = ${from} AND NOT taker.inherited @> ${owedTo('giver')}
)`;
