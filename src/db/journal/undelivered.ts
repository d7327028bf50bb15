/**
 * SQL for whether a receiver lacks an entry's event: the entry is no test and its event's latest there, the receiver
 * asks for such events, and no other entry of either receiver has delivered it or is about to.
 */
export const isLacking = (entry: string, toReceiverId: string): string => `(
  NOT ${entry}.is_test AND (
    SELECT ${entry}.event_type = ANY (event_types) AND (
      kinds IS NULL OR coalesce((SELECT event_kind(body) FROM events WHERE id = ${entry}.event_id) = ANY (kinds), true)
    ) FROM receivers WHERE id = ${toReceiverId}
  ) AND NOT (
    SELECT bool_or(same.id <> ${entry}.id AND (
      same.receiver_id IN (${toReceiverId}, ${entry}.receiver_id) AND same.status IN ('pending', 'succeeded')
      OR same.receiver_id = ${entry}.receiver_id AND same.seq > ${entry}.seq
    )) FROM deliveries same WHERE same.event_id = ${entry}.event_id
  )
)`;

/** SQL for whether `recover` would send an entry's event again. */
export const isUndelivered = (entry: string): string =>
  `(${entry}.status IN ('failed', 'cancelled') AND ${isLacking(entry, `${entry}.receiver_id`)})`;

/** It is counted inside an attempt's transaction, which must end. */
const MOST_COUNTED = 100_000;

/** SQL for how many events `recover` would send, among a receiver's newest failed and cancelled entries. */
export const countUndelivered = (receiverId: string): string => `(
  SELECT count(*)::integer FROM unnest(ARRAY['failed', 'cancelled']) ending, LATERAL (
    SELECT * FROM deliveries WHERE receiver_id = ${receiverId} AND status = ending
    ORDER BY created_at DESC, seq DESC LIMIT ${MOST_COUNTED}
  ) ended WHERE ${isUndelivered('ended')}
)`;
