/**
 * The gate: how many sends may this receiver begin now, and if none, why and until when? The claim, a waking
 * retry, the last check before connecting, the journal and the backlog all ask here.
 */
import type { SendCaps } from '../../domain/delivery.js';
import { milliseconds } from '../connection/statement.js';
import { isIn } from './places.js';

/** A turn is given this long before its send may begin, so that starting its workflow does not slow the pace. */
const LEAD = milliseconds(500);

/** An account with no more sends than this may use the reserve, the part of the total that busy ones may not. */
export const QUIET_SENDS = 4;

/** While others wait too, every fourth turn goes to a redelivery: within a receiver, and between the rings. */
export const REDELIVERY_EVERY = 4;

/** SQL that sorts a side queue's `place` among a main one's, so that it gets every nth turn however few go at once. */
export const everyNth = (n: number, place: string, turnsSoFar: string): string =>
  `${place} * ${n - 1} - ${turnsSoFar} % ${n} + 0.5`;

/** Whether the platform has a hold on a receiver. Most of the time there is none on any host to look for. */
export const isHeld = (receiver: string): string => `(
  EXISTS (SELECT FROM holds WHERE account_id IS NULL AND host IS NULL)
  OR (SELECT true FROM holds WHERE account_id = ${receiver}.account_id LIMIT 1) IS NOT NULL
  OR EXISTS (SELECT FROM holds WHERE host IS NOT NULL)
     AND EXISTS (SELECT FROM holds WHERE host = ANY (host_and_parents(url_host(${receiver}.url))))
)`;

export const isPaused = (receiver: string): string =>
  `(${receiver}.paused_at IS NOT NULL AND coalesce(${receiver}.paused_until > now(), true))`;

/** Each is SQL. Whoever does not ask for `room` can leave out the last three. */
export interface GateQuestion {
  receiverId: string;
  isTest: string;
  /** The service's cap for one receiver. */
  cap?: string;
  /** How many turns the receiver holds, and how many of those have yet to connect. */
  sends?: string;
  unbegun?: string;
}

/**
 * A subquery of one row, or of none for a disabled receiver:
 *
 * - `room`: how many more turns the receiver's own limits allow now;
 * - `opens_at`: when they will allow one, if only time stands in the way;
 * - `held_for`: what sets its pace, if anything but the service does;
 * - `send_at` and `spacing`: the moment before which no send may connect, and how far each send moves it;
 * - `is_narrow`: whether it has a limit of its own on the sends under way;
 * - `is_timing_out`, and `narrowed_at`, when it last timed out or answered 429.
 */
export function gate({ receiverId, isTest, cap = 'NULL', sends = '0', unbegun = '0' }: GateQuestion): string {
  return `
    SELECT greatest(least(
             CASE WHEN most IS NOT NULL THEN most - ${sends} ELSE 1 END,
             CASE WHEN opens_at > now() THEN 0
                  WHEN spacing > '0' THEN 1 + floor(extract(epoch FROM now() - opens_at) / extract(epoch FROM spacing))
             END
           ), 0)::integer AS room,
           CASE WHEN is_held THEN 'hold'
                WHEN resumes_at IS NOT NULL THEN 'resume'
                WHEN spacing > '0' OR send_at > now() THEN 'rate_limit' END AS held_for,
           opens_at, send_at, spacing, own_most IS NOT NULL AS is_narrow, is_timing_out, narrowed_at
    FROM (
      SELECT ${isHeld('receiver')} AS is_held,
             CASE WHEN ${isPaused('receiver')} AND NOT (${isTest}) THEN coalesce(paused_until, 'infinity') END AS resumes_at,
             least(max_concurrent, (send_window->'size')::integer) AS own_most,
             ${milliseconds(`greatest(60000.0 / max_per_minute, (send_window->'spacingMs')::float, 0)`)} AS spacing,
             coalesce((send_window->'isTimingOut')::boolean, false) AS is_timing_out,
             to_timestamp((send_window->'narrowedAt')::float / 1000) AS narrowed_at,
             last_send_at, not_before, disabled_at
      FROM (SELECT * FROM receivers WHERE id = ${receiverId} OFFSET 0) receiver
      LEFT JOIN paces ON paces.receiver_id = ${receiverId}
      OFFSET 0
    ) limits,
    LATERAL (
      SELECT least(${cap}::integer, own_most) AS most, greatest(now(), not_before, last_send_at + spacing) AS send_at
    ) pace,
    LATERAL (
      SELECT CASE WHEN is_held THEN 'infinity' ELSE greatest(resumes_at, send_at + ${unbegun} * spacing - ${LEAD}) END
             AS opens_at OFFSET 0
    ) turn
    WHERE disabled_at IS NULL`;
}

/** The gate for a statement that gives turns: it has the CTE `busy`, and the parameters of `SharedCaps`. */
export function gateForTurns(receiverId: string, isTest: string): string {
  const busy = (column: string): string =>
    `coalesce((SELECT ${column} FROM busy WHERE busy.receiver_id = ${receiverId}), 0)`;
  return gate({ receiverId, isTest, cap: '$perReceiver', sends: busy('sends'), unbegun: busy('unbegun') });
}

/** An entry's `waiting_for`. */
export const waitingFor = (delivery: string): string => `
  SELECT CASE
    WHEN ${isIn('finished', delivery)} OR ${delivery}.sending AND ${delivery}.lease_until > now() THEN NULL
    WHEN ${isIn('backoff', delivery)} AND ${delivery}.next_attempt_at > now() THEN 'retry'
    ELSE coalesce(
      (SELECT held_for FROM (${gate({ receiverId: `${delivery}.receiver_id`, isTest: `${delivery}.is_test` })}) gate),
      CASE WHEN ${delivery}.stalled_since IS NULL THEN 'turn' ELSE 'service' END
    ) END`;

export interface SharedCaps extends SendCaps {
  /** The total less its reserve. */
  forBusyAccounts: number;
  /** For all receivers that time out, together. */
  forTimingOut: number;
}

const lessReserve = (cap: number): number => Math.ceil((cap * 7) / 8);

/**
 * An eighth of each cap is a reserve. A receiver's and an account's is for retries as they wake, since one that has
 * to join the queue costs Temporal twice as much. The total's is for quiet accounts, however many others hang.
 */
export function capsFor(asker: 'claim' | 'retry', { perReceiver, perAccount, total }: SendCaps): SharedCaps {
  const share = asker === 'claim' ? lessReserve : (cap: number) => cap;
  return {
    perReceiver: share(perReceiver),
    perAccount: share(perAccount),
    total,
    forBusyAccounts: lessReserve(total),
    forTimingOut: Math.ceil(total / 16),
  };
}

export const sendsOf = (accountId: string): string =>
  `(SELECT coalesce(sum(sends), 0) FROM busy WHERE busy.account_id = ${accountId})`;

export const SENDS_TIMING_OUT = `(
  SELECT coalesce(sum(sends), 0) FROM busy
  WHERE (SELECT (send_window->'isTimingOut')::boolean FROM paces WHERE receiver_id = busy.receiver_id)
)`;

/**
 * The gate's second half: the caps that receivers share. From the CTE `candidates`, whose receivers have room for
 * them, it makes the CTE `admitted`, numbered by `place`. The account with the fewest sends goes first, equal ones
 * by `lap` and name. Within an account the lowest `receiver_load` goes first, and then the earliest `since`.
 * The rings take turns, counted by `$turnsGiven`, and those other than the main one stay out of the reserve.
 */
export const ADMITTED = `
  by_account AS (
    SELECT *, account_sends + row_number() OVER (PARTITION BY account_id ORDER BY receiver_load, since) AS load
    FROM candidates
  ), by_ring AS (
    SELECT *, row_number() OVER (PARTITION BY ring ORDER BY load, lap, account_id) AS place_in_ring
    FROM by_account WHERE load <= $perAccount::integer
  ), in_order AS (
    SELECT *, row_number() OVER (
      ORDER BY CASE ring
        WHEN 'main' THEN place_in_ring
        WHEN 'timing_out' THEN ${everyNth(2, 'place_in_ring', '$turnsGiven::bigint')}
        ELSE ${everyNth(REDELIVERY_EVERY, 'place_in_ring', '$turnsGiven::bigint')}
      END, ring
    ) AS place FROM by_ring
    WHERE ring <> 'timing_out' OR place_in_ring + ${SENDS_TIMING_OUT} <= $forTimingOut::integer
  ), admitted AS (
    SELECT * FROM in_order
    WHERE place + (SELECT coalesce(sum(sends), 0) FROM busy)
          <= CASE WHEN load <= ${QUIET_SENDS} AND ring = 'main' THEN $total::integer ELSE $forBusyAccounts::integer END
  )`;
