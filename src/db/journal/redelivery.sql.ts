import type { Trigger } from '../../domain/delivery.js';
import type { RunEvent } from '../../domain/event.js';
import type { AttemptError } from '../../domain/outcome.js';
import type { JournalPlace } from '../connection/page.js';
import { AWAITS_RETRY, cancelRetries } from '../queue/transitions.js';
import { statement } from '../connection/statement.js';
import { isLacking, isUndelivered } from './undelivered.js';

const BATCH = 500;

const COLUMNS =
  'account_id, receiver_id, event_id, event_type, run_id, trigger, is_test, is_probe, redelivery_of';

export const insertTest = statement<RunEvent & { to: string }>(`
  WITH event AS (
    INSERT INTO events (id, account_id, run_id, type, body, finished_at)
    VALUES ($id, $accountId, $runId, $type, $body, now())
  )
  INSERT INTO deliveries (${COLUMNS}) VALUES ($accountId, $to, $id, $type, $runId, 'test', true, false, NULL)
  RETURNING id`);

/**
 * Repeats the deliveries that `source` names, to receiver `$to`. Locking the event keeps the purge off it, and
 * the unique index refuses a second pending delivery.
 */
const insertRepeats = (source: string, trigger: string, isProbe = false): string => `
  INSERT INTO deliveries (${COLUMNS})
  SELECT d.account_id, $to, d.event_id, d.event_type, d.run_id, ${trigger}, d.is_test, ${String(isProbe)}, d.id
  FROM (${source}) d, LATERAL (SELECT FROM events WHERE id = d.event_id FOR KEY SHARE) event
  ON CONFLICT (event_id, receiver_id) WHERE status = 'pending' DO NOTHING
  RETURNING id`;

export const redeliver = statement<{ to: string; deliveryId: string }>(
  insertRepeats('SELECT * FROM deliveries WHERE id = $deliveryId', `'manual'`),
);

/**
 * Whether an entry is an automatic recovery that the receiver refused. One that never reached the receiver's own code
 * may have met a second outage, and counts only the third time.
 */
const isRefusedAgain = (entry: string): string => `(
  ${entry}.trigger = 'auto' AND NOT ${entry}.is_probe AND (
    coalesce(${entry}.http_status NOT IN (502, 504), false) OR (
      SELECT count(*) FILTER (WHERE receiver_id = ${entry}.receiver_id AND trigger = 'auto' AND NOT is_probe) >= 3
      FROM deliveries WHERE event_id = ${entry}.event_id
    )
  )
)`;

/** Which of a receiver's undelivered events to repeat. A time as text keeps its microseconds. */
export interface Selection {
  from: string;
  statuses: string[];
  since: Date | string;
  until: Date | string;
  goesByCreation: boolean;
  changedBefore: string;
  skipsDeliveredElsewhere: boolean;
  error: AttemptError | undefined;
  skipsRecovered: boolean;
  /** Whether to leave what an operator has cancelled, as all but its customer do. */
  skipsStopped: boolean;
  trigger: Trigger;
}

/** Walks the entries of one status in journal order. Returns the last one's place, and how many were repeated. */
export const recoverBatch = statement<
  Selection & JournalPlace & { to: string; status: string; dryRun: boolean }
>(`
  WITH batch AS MATERIALIZED (
    SELECT * FROM deliveries WHERE receiver_id = $from AND status = $status AND (created_at, seq) > ($createdAt, $seq)
    ORDER BY created_at, seq LIMIT ${BATCH}
  ), selected AS MATERIALIZED (
    SELECT * FROM batch
    WHERE CASE WHEN $goesByCreation THEN created_at ELSE changed_at END <@ tstzrange($since, $until)
      AND changed_at < $changedBefore AND ($error::text IS NULL OR error = $error)
      AND NOT ($skipsDeliveredElsewhere AND (
        SELECT bool_or(other.receiver_id <> $from AND other.status IN ('pending', 'succeeded'))
        FROM deliveries other WHERE other.event_id = batch.event_id
      ))
      AND NOT ($skipsRecovered AND ${isRefusedAgain('batch')}) AND (status <> 'pending' OR ${AWAITS_RETRY})
      AND NOT ($skipsStopped AND is_stopped_by_operator) AND ${isLacking('batch', '$to::uuid')}
  ), ${cancelRetries(`SELECT id FROM selected WHERE status = 'pending' AND NOT $dryRun`)},
  repeats AS (${insertRepeats(`SELECT * FROM selected WHERE status <> 'pending' AND NOT $dryRun UNION ALL TABLE cancelled`, '$trigger')})
  SELECT created_at::text AS "createdAt", seq,
         CASE WHEN $dryRun THEN (SELECT count(*) FROM selected) ELSE (SELECT count(*) FROM repeats) END::integer AS made
  FROM batch ORDER BY batch.created_at DESC, seq DESC LIMIT 1`);

const firstOf = (receiverId: string, status: string, where = 'true'): string => `
  SELECT * FROM deliveries entry WHERE receiver_id = ${receiverId} AND status = '${status}' AND ${where}
  ORDER BY created_at, seq LIMIT 1`;

/** The next active receivers in the order of their ids, and whether any delivery to each has ended badly. */
export const findReceiversToRecover = statement<{ accountId: string | undefined; after: string }>(`
  SELECT id, account_id AS "accountId",
         EXISTS ((${firstOf('r.id', 'failed')}) UNION ALL (${firstOf('r.id', 'cancelled')})) AS "hasEnded"
  FROM receivers r WHERE id > $after AND disabled_at IS NULL AND coalesce(account_id = $accountId, true)
  ORDER BY id LIMIT ${BATCH}`);

export const findNewFailure = statement<{ to: string; since: string }>(
  firstOf('$to', 'failed', `changed_at >= $since AND trigger <> 'auto' AND NOT is_test`),
);

const TO_PROBE = `changed_at >= $since AND NOT is_stopped_by_operator AND NOT ${isRefusedAgain('entry')} AND ${isUndelivered('entry')}`;

export const probe = statement<{ to: string; since: string }>(
  insertRepeats(
    `SELECT * FROM (${firstOf('$to', 'failed', TO_PROBE)}) oldest WHERE (
       SELECT true FROM (${firstOf('$to', 'pending')}) pending
     ) IS NULL`,
    `'auto'`,
    true,
  ),
);
