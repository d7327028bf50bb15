/** SQL that finds deliveries by where they are. Each condition is written so that only its own index can serve it. */
import type { Place } from '../../domain/delivery.js';

export const isIn = (place: Place, delivery = 'deliveries'): string =>
  `delivery_place(${delivery}.status, ${delivery}.queued, ${delivery}.lease_until) = '${place}'`;

/** Hidden from the planner, which would else scan an index of all pending rows when it believes them few. */
export const IS_PENDING = `NOT ${isIn('finished')}`;

export const IN_BACKOFF = `status = 'pending' AND NOT queued AND lease_until IS NULL`;

/** A receiver's queued deliveries stand in three lanes, as the database's `delivery_lane` numbers them. */
export const LANE = { tests: 0, events: 1, redeliveries: 2 } as const;

/** The `FROM` and `WHERE` of one lane. Its order is `next_attempt_at, seq`. */
export const laneOf = (receiverId: string, lane: string): string => `
  FROM deliveries
  WHERE lane_key(receiver_id, delivery_lane(is_test, trigger)) = lane_key(${receiverId}, ${lane}) AND ${isIn('queued')}`;

/** A row for each of a receiver's lanes that is not empty, with the times of its first delivery. */
export const headsOf = (receiverId: string): string => `
  SELECT lane, first.* FROM generate_series(${LANE.tests}, ${LANE.redeliveries}) lane, LATERAL (
    SELECT next_attempt_at, stalled_since ${laneOf(receiverId, 'lane')} ORDER BY next_attempt_at, seq LIMIT 1
  ) first`;

/** The CTE `busy`: each receiver's leases. A cancelled delivery's counts too, since its send may be under way. */
export const BUSY = `
  busy AS MATERIALIZED (
    SELECT account_id, receiver_id, count(*)::integer AS sends, count(*) FILTER (WHERE NOT sending)::integer AS unbegun
    FROM (SELECT account_id, receiver_id, sending FROM deliveries WHERE lease_until > now() OFFSET 0) leases
    GROUP BY account_id, receiver_id
  )`;
