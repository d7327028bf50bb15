/**
 * SQL for whether `recover` would send an entry's event to a receiver: the entry is its event's latest there, it
 * failed or was cancelled, it is no test, and neither receiver has the event or is about to.
 */
export const isUndelivered = (entry: string, toReceiverId = `${entry}.receiver_id`): string => `(
  ${entry}.status IN ('failed', 'cancelled') AND NOT ${entry}.is_test
  AND ${entry}.event_type IN (SELECT unnest(event_types) FROM receivers WHERE id = ${toReceiverId})
  AND NOT (
    SELECT bool_or(
      same.receiver_id IN (${toReceiverId}, ${entry}.receiver_id) AND same.status IN ('pending', 'succeeded')
      OR same.receiver_id = ${entry}.receiver_id AND same.seq > ${entry}.seq
    ) FROM deliveries same WHERE same.event_id = ${entry}.event_id
  )
)`;

/** It is counted inside an attempt's transaction, which must end. */
const MOST_COUNTED = 100_000;

/** SQL for how many events `recover` would send, among a receiver's newest failed and cancelled entries. */
export const countUndelivered = (receiverId: string): string => `(
  SELECT count(*)::integer FROM unnest(ARRAY['failed', 'cancelled']) ending, LATERAL (
    SELECT * FROM deliveries WHERE receiver_id = ${receiverId} AND status = ending
    ORDER BY created_at DESC, seq DESC LIMIT ${MOST_COUNTED}
  ) ended WHERE ${isUndelivered('ended')}
)`;
