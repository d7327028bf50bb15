/**
 * An entry's `is_undelivered` is set when the entry fails or is cancelled, and cleared when it is redelivered. So
 * counting and recovering read only the marked entries, and not the whole journal.
 */
import { MOST_COUNTED } from '../../domain/delivery.js';
import { countUpTo } from '../statement.js';
import { subscribesTo, undeliveredAtMost } from '../receivers/selections.js';

/** SQL for whether a receiver is left without the event if this entry fails or is cancelled. */
export const isMissed = (entry: string): string => `(NOT ${entry}.is_test AND NOT (
  SELECT bool_or(same.receiver_id = ${entry}.receiver_id AND same.status = 'succeeded')
  FROM deliveries same WHERE same.event_id = ${entry}.event_id
))`;

/** SQL for whether any entry for the same event and receiver was created in the period. */
export const wasCreatedIn = (entry: string, period: string): string =>
  `(SELECT bool_or(same.receiver_id = ${entry}.receiver_id AND same.created_at <@ ${period})
    FROM deliveries same WHERE same.event_id = ${entry}.event_id)`;

/**
 * SQL for whether an entry of a disabled receiver needs no recovery. Another receiver has its event or is about to get
 * it, and either that receiver is a replacement or no active subscriber is left without the event.
 */
export function isTakenOver(entry: string, receiver: string): string {
  const havers = `
    SELECT receiver_id FROM deliveries same WHERE same.event_id = ${entry}.event_id
      AND same.receiver_id <> ${receiver}.id AND (same.status IN ('pending', 'succeeded')) IS TRUE`;
  return `(${receiver}.disabled_at IS NOT NULL AND EXISTS (${havers}) AND (
    EXISTS (
      SELECT FROM receivers heir WHERE heir.id = ANY (ARRAY(${havers}))
        AND heir.inherited @> (SELECT finished_at FROM events WHERE id = ${entry}.event_id)
    ) OR NOT EXISTS (
      SELECT FROM receivers other WHERE other.account_id = ${receiver}.account_id AND other.disabled_at IS NULL
        AND other.id <> ALL (ARRAY(${havers})) AND ${subscribesTo('other', `${entry}.event_type`)}
    )
  ))`;
}

/**
 * SQL for how many events `recover` would send to a receiver, or at most would send if the receiver has a filter.
 * Counting stops just above `MOST_COUNTED`.
 */
export const countUndelivered = (receiver: string): string =>
  countUpTo(MOST_COUNTED + 1, undeliveredAtMost(receiver));

/** SQL for how many of the counted events are taken over. */
export const countTakenOver = (
  receiver: string,
): string => `CASE WHEN ${receiver}.disabled_at IS NULL THEN 0 ELSE (
  SELECT count(*)::integer FROM (${undeliveredAtMost(receiver, 'event_id, event_type')} LIMIT ${MOST_COUNTED}) missed
  WHERE ${isTakenOver('missed', receiver)}
) END`;

/** SQL for the pending deliveries that `auto_recover` has made. Their events are not marked, and have not arrived. */
export const recoveringAt = (receiverId: string): string => `
  SELECT FROM queue job
  WHERE job.receiver_id = ${receiverId} AND job.priority = 'redelivery' AND job.state IN ('available', 'backoff')
    AND (SELECT trigger FROM deliveries WHERE id = job.delivery_id) = 'auto'
  UNION ALL SELECT FROM queue job
  WHERE job.lease_until IS NOT NULL AND job.receiver_id = ${receiverId} AND job.state IN ('leased', 'sending')
    AND (SELECT trigger FROM deliveries WHERE id = job.delivery_id) = 'auto'`;

export const countRecovering = (receiver: string): string =>
  `CASE WHEN ${receiver}.auto_recover THEN ${countUpTo(MOST_COUNTED, recoveringAt(`${receiver}.id`))} ELSE 0 END`;

export function presentUndelivered(count: number): { undelivered: number; undelivered_is_capped?: true } {
  return count > MOST_COUNTED
    ? { undelivered: MOST_COUNTED, undelivered_is_capped: true }
    : { undelivered: count };
}
