/** What the end of an attempt means for its receiver. Tests mean nothing. */
import { PLATFORM_ACCOUNT } from '../../domain/notice.js';
import { milliseconds } from '../connection/statement.js';

/** A delivery that fails this many attempts in one spell makes the receiver worth a notice. */
const FAILURES_TO_TELL = 3;

const BETWEEN_UNDELIVERED_NOTICES = `interval '1 hour'`;

export const endOf = (attempt: string): string =>
  `${attempt}.started_at + ${milliseconds(`${attempt}.duration_ms`)}`;

/** The `notices` that attempt `$number` of `$deliveryId` calls for, when `$backoffMs` follows it. `h` is the health. */
export const NOTICES_DUE = `
  SELECT h.receiver_id AS "receiverId", array_remove(ARRAY[
    CASE WHEN a.error IS NULL AND h.is_told_failing THEN 'receiver.recovered' END,
    CASE WHEN a.error IS NOT NULL AND NOT h.is_told_failing AND h.failing_since <= (
      SELECT ${endOf('first')} FROM attempts first
      WHERE first.delivery_id = d.id AND first.number = a.number - ${FAILURES_TO_TELL - 1}
    ) THEN 'receiver.failing' END,
    CASE WHEN a.error IS NOT NULL AND $backoffMs::float IS NULL
      AND (h.undelivered_told_at > now() - ${BETWEEN_UNDELIVERED_NOTICES}) IS NOT TRUE
    THEN 'receiver.events_undelivered' END
  ], NULL) AS notices
  FROM deliveries d, attempts a, receiver_health h
  WHERE d.id = $deliveryId AND a.delivery_id = $deliveryId AND a.number = $number AND d.attempts < $number
    AND h.receiver_id = d.receiver_id AND NOT d.is_test AND d.status <> 'cancelled'
    AND d.account_id <> '${PLATFORM_ACCOUNT}'`;

/**
 * For the CTE `entry`, a delivery with its attempt's `hint` and `ended_at`. It also sets the times of the follow-ups:
 * `probe_at` is set from a spell's first failed delivery to its end.
 * The row is written only when it changes, so a busy receiver's sends do not queue for it.
 */
export const UPDATE_HEALTH = `
  after_success AS (
    UPDATE receiver_health h SET
      last_success_at = greatest(last_success_at, date_trunc('second', ended_at)), failing_since = NULL, probe_at = NULL,
      recover_since = least(recover_since, CASE WHEN auto_recover AND probe_at IS NOT NULL THEN failing_since END),
      recover_at = CASE WHEN auto_recover AND probe_at IS NOT NULL THEN now() ELSE recover_at END
    FROM entry, LATERAL (SELECT auto_recover FROM receivers WHERE id = entry.receiver_id OFFSET 0) receiver
    WHERE h.receiver_id = entry.receiver_id AND entry.error IS NULL AND NOT is_test
      AND (failing_since IS NULL AND last_success_at >= date_trunc('second', ended_at)) IS NOT TRUE
  ), after_failure AS (
    UPDATE receiver_health h SET
      last_failure_at = greatest(last_failure_at, date_trunc('second', ended_at)),
      failing_since = coalesce(failing_since, least(ended_at, now())), error = entry.error, hint = entry.hint,
      probe_at = coalesce(probe_at, CASE WHEN status = 'failed' THEN now() + ${milliseconds('$probeEveryMs')} END),
      tell_undelivered_at = CASE WHEN status = 'failed' THEN undelivered_told_at + ${BETWEEN_UNDELIVERED_NOTICES}
                                 ELSE tell_undelivered_at END
    FROM entry WHERE h.receiver_id = entry.receiver_id AND entry.error IS NOT NULL AND NOT is_test AND (
      failing_since IS NOT NULL AND last_failure_at >= date_trunc('second', ended_at) AND h.hint = entry.hint
      AND (status <> 'failed' OR probe_at IS NOT NULL AND tell_undelivered_at IS NOT NULL)
    ) IS NOT TRUE
  )`;
