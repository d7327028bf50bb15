import type { AttemptId, AttemptResult, JournalState } from '../../domain/activities.js';
import type { DeliveryStatus, Trigger } from '../../domain/delivery.js';
import type { NoticeType } from '../../domain/event.js';
import { retryAfterHoldMs, type SendWindow, windowAfter } from '../../domain/send-window.js';
import type { Announcer } from '../connection/announcer.js';
import type { Database } from '../connection/database.js';
import { tell } from '../receivers/notices.js';
import { milliseconds, millisecondsUntil, statement } from '../connection/statement.js';
import { gate } from './gate.js';
import { NOTICES_DUE } from './health.js';
import { isIn } from './places.js';
import { type AttemptEnding, cancelStopped, finishAttempt, JOURNAL_STATE } from './transitions.js';

/** An attempt `a` as an `AttemptResult`. */
const RESULT = `json_build_object(
  'httpStatus', a.http_status, 'error', a.error, 'hint', a.hint, 'retryAfterMs', coalesce(a.retry_after_ms, 0),
  'startedAt', floor(extract(epoch FROM a.started_at) * 1000), 'durationMs', a.duration_ms, 'recorded', true)`;

/** A disabled receiver's delivery counts as cancelled even before its row says so. */
const DELIVERY_STATE = `
  CASE WHEN d.status = 'pending' AND r.disabled_at IS NOT NULL THEN 'cancelled' ELSE d.status END AS status,
  d.account_id AS "accountId", d.receiver_id AS "receiverId", d.event_id AS "eventId", d.run_id AS "runId",
  (SELECT traceparent FROM events WHERE id = d.event_id), d.trigger, r.url, -${millisecondsUntil('d.created_at')} AS "ageMs",
  coalesce(${millisecondsUntil('d.lease_until')}, 0) AS "leaseLeftMs",
  (SELECT ${RESULT} FROM attempts a WHERE a.delivery_id = d.id AND a.number = $number) AS recorded`;

const readState = statement<AttemptId>(`
  SELECT ${DELIVERY_STATE} FROM deliveries d JOIN receivers r ON r.id = d.receiver_id WHERE d.id = $deliveryId`);

const OTHER_SENDS = `(
  SELECT count(*) FROM (SELECT id, receiver_id, sending FROM deliveries WHERE lease_until > now() OFFSET 0) other
  WHERE other.receiver_id = d.receiver_id AND other.sending AND other.id <> d.id
)`;

/**
 * The last check before connecting. A spaced send must also win its moment from the other processes; one that is a
 * little late does not push back those after it. The commit does not wait for the disk.
 */
const beginSend = statement<AttemptId>(`
  WITH asked AS MATERIALIZED (
    SELECT ${DELIVERY_STATE}, r.sealed_secret AS "sealedSecret", r.sealed_headers AS "sealedHeaders",
           CASE WHEN r.grace_ends_at > now() THEN r.previous_sealed_secret END AS "previousSealedSecret",
           coalesce(gate.room > 0, false) AS "isOpen", gate.send_at, gate.spacing
    FROM deliveries d JOIN receivers r ON r.id = d.receiver_id
    LEFT JOIN LATERAL (${gate({ receiverId: 'd.receiver_id', isTest: 'd.is_test', sends: OTHER_SENDS })}) gate ON true
    WHERE d.id = $deliveryId
  ), ready AS (
    SELECT * FROM asked
    WHERE status = 'pending' AND recorded IS NULL AND "leaseLeftMs" > 0 AND "isOpen" AND send_at <= now()
  ), won AS (
    INSERT INTO paces (receiver_id, last_send_at) SELECT "receiverId", now() FROM ready WHERE spacing > '0'
    ON CONFLICT (receiver_id) DO UPDATE SET last_send_at = (
      SELECT greatest(paces.last_send_at + spacing, now() - least(spacing / 2, ${milliseconds(25)})) FROM ready
    ) WHERE (paces.last_send_at + (SELECT spacing FROM ready) > now()) IS NOT TRUE
    RETURNING 1
  ), begun AS (
    UPDATE deliveries SET sending = true
    WHERE id = $deliveryId AND ${isIn('leased')} AND EXISTS (SELECT FROM ready WHERE spacing = '0' OR EXISTS (TABLE won))
    RETURNING (SELECT body FROM events WHERE id = event_id)
  )
  SELECT asked.*, (SELECT body FROM begun), ${millisecondsUntil('send_at')} AS "sendInMs",
         set_config('synchronous_commit', 'off', true)
  FROM asked`);

/** The first result of an attempt stands. The empty update is what makes `RETURNING` give it back. */
const recordAttempt = statement<AttemptId & AttemptResult>(`
  INSERT INTO attempts AS a
    (delivery_id, receiver_id, number, started_at, duration_ms, http_status, error, hint, retry_after_ms)
  SELECT id, receiver_id, $number, to_timestamp($startedAt::float / 1000), $durationMs, $httpStatus, $error, $hint,
         $retryAfterMs
  FROM deliveries WHERE id = $deliveryId
  ON CONFLICT (delivery_id, number) DO UPDATE SET number = a.number
  RETURNING ${RESULT} AS result, receiver_id AS "receiverId",
            (SELECT send_window FROM paces WHERE receiver_id = a.receiver_id) AS window`);

interface Recorded {
  result: AttemptResult;
  receiverId: string;
  window: SendWindow | null;
}

/** A window that another send has narrowed meanwhile stays. */
const setPace = statement<Omit<Recorded, 'result'> & { startedAt: number; holdMs: number }>(`
  INSERT INTO paces (receiver_id, send_window, not_before)
  SELECT id, $window, now() + ${milliseconds('$holdMs')} FROM receivers WHERE id = $receiverId
  ON CONFLICT (receiver_id) DO UPDATE SET
    not_before = greatest(paces.not_before, excluded.not_before),
    send_window = CASE WHEN (paces.send_window->'narrowedAt')::float > $startedAt
                       THEN paces.send_window ELSE excluded.send_window END`);

const lockNoticesDue = statement<AttemptEnding>(`${NOTICES_DUE} FOR NO KEY UPDATE OF h`);

type Finished = JournalState & { isAwaited: boolean };

/** A delivery before one of its attempts. */
export interface DeliveryState {
  status: DeliveryStatus;
  accountId: string;
  receiverId: string;
  eventId: string;
  runId: string;
  trigger: Trigger;
  traceparent: string | null;
  url: string;
  ageMs: number;
  leaseLeftMs: number;
  /** Set when this attempt has already been made. */
  recorded: AttemptResult | null;
}

/** With what it takes to send. A pending delivery's receiver is active, and so has its secret. */
export interface SendState extends DeliveryState {
  sealedSecret: string;
  sealedHeaders: string | null;
  /** Only during a grace period. */
  previousSealedSecret: string | null;
  /** Whether the gate lets it keep its turn, and then how long until its moment. */
  isOpen: boolean;
  sendInMs: number;
  /** Given only when the send may begin. */
  body: Buffer | null;
}

/** What the activities read and write. A missing delivery has been erased, and counts as cancelled. */
export class AttemptStore {
  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly probeEveryMs: number,
  ) {}

  async read(attempt: AttemptId): Promise<DeliveryState | undefined> {
    return (await this.db.query<DeliveryState>(...readState(attempt)))[0];
  }

  async beginSend(attempt: AttemptId): Promise<SendState | undefined> {
    return (await this.db.query<SendState>(...beginSend(attempt)))[0];
  }

  /**
   * Returns the result that stands, which is an earlier one if the attempt was made twice. The receiver's pace
   * follows it before the turn ends, so that no other send takes its place at the old pace.
   */
  async record(attempt: AttemptId, given: AttemptResult): Promise<AttemptResult> {
    const [row] = await this.db.query<Recorded>(...recordAttempt({ ...attempt, ...given }));
    if (!row) return given;
    const { result, receiverId } = row;
    const [window, holdMs] = [windowAfter(row.window, result), retryAfterHoldMs(result)];
    if (window !== row.window || holdMs > 0) {
      await this.db.query(...setPace({ receiverId, window, holdMs, startedAt: result.startedAt }));
    }
    return result;
  }

  /** Ends the attempt's turn. Most attempts call for no notice, and so need no transaction. */
  async finish(attempt: AttemptId, backoffMs: number | null): Promise<JournalState> {
    const ending = { ...attempt, backoffMs, probeEveryMs: this.probeEveryMs };
    const [plain] = await this.db.query<Finished>(...finishAttempt({ ...ending, willTell: false }));
    const row = plain ?? (await this.finishAndTell(ending));
    if (!row) return this.journalState(attempt.deliveryId);
    const { isAwaited, ...state } = row;
    if (isAwaited || !plain) this.announcer.moved();
    return state;
  }

  /** Leaves a delivery that has succeeded or failed as it is. */
  async cancel(deliveryId: string): Promise<JournalState> {
    const [state] = await this.db.query<JournalState>(...cancelStopped({ deliveryId }));
    this.announcer.moved();
    return state ?? this.journalState(deliveryId);
  }

  private finishAndTell(ending: AttemptEnding): Promise<Finished | undefined> {
    return this.db.transaction(async (session) => {
      const [due] = await session.query<{ receiverId: string; notices: NoticeType[] }>(
        ...lockNoticesDue(ending),
      );
      const [finished] = await session.query<Finished>(...finishAttempt({ ...ending, willTell: true }));
      if (finished && due) for (const type of due.notices) await tell(session, type, due.receiverId);
      return finished;
    });
  }

  private async journalState(deliveryId: string): Promise<JournalState> {
    const sql = `SELECT ${JOURNAL_STATE} FROM deliveries WHERE id = $1`;
    const [state] = await this.db.query<JournalState>(sql, [deliveryId]);
    return state ?? { status: 'cancelled', pauseMs: 0 };
  }
}
