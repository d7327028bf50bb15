/**
 * A receiver is owed the runs that finish while it is active, and those that it has inherited. A run is always reported
 * some time after it finished, so without that, replacing a receiver would lose some.
 */
import { statement } from '../statement.js';

/** SQL for the finishing times of the runs that a receiver is owed. A report may give its time in whole seconds. */
export const owedTo = (receiver: string): string => `(
  (${receiver}.inherited + tstzmultirange(tstzrange(date_trunc('second', ${receiver}.created_at), NULL)))
  * tstzmultirange(tstzrange(NULL, ${receiver}.disabled_at, '(]'))
)`;

/** New receivers inherit from their accounts' other active ones at the same URL. `OFFSET 0` keeps that a look-up by account. */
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

/** SQL for whether a takeover would give the taker more than it has. */
export const wouldInherit = (to: string, from: string): string => `EXISTS (
  SELECT FROM receivers taker, receivers giver
  WHERE taker.id = ${to} AND taker.disabled_at IS NULL AND giver.id = ${from} AND NOT taker.inherited @> ${owedTo('giver')}
)`;
