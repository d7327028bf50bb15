import { Keyring } from '../src/crypto/keyring.js';
import type { Stores } from '../src/db/stores.js';
import { eventOf } from '../src/domain/event.js';
import { reportSchema } from '../src/domain/report.js';
import { formatTime } from '../src/domain/time.js';
import { reportFor } from '../test/support/api.js';
import { REWIND_COUNTER } from '../test/support/database.js';
import type { Stack } from '../test/support/stack.js';
import { OUTPUT } from './lab.js';

export const KIND = 'research';

export interface History {
  /** The accounts are named by it and a number from 0. */
  prefix: string;
  accounts: number;
  /** Of each account, spread over a day. Each of its receivers has a delivery of each. */
  events: number;
  /** How many of an account's newest events are still queued. */
  queued: number;
  /** How the rest have ended, after one attempt. By default they have succeeded. */
  ending?: 'succeeded' | 'failed';
  /** How many days ago the events' day ended, and that of their deliveries. By default both end now. */
  daysOld?: { events: number; deliveries: number };
}

export interface Filling extends History {
  /** Of each account. */
  receivers: number;
}

/** SQL for the body that the service would store for a row of `made`. */
function bodySql(): string {
  const report = reportSchema.parse(reportFor('a', { ...OUTPUT, kind: KIND }));
  const { id, finishedAt, body } = eventOf(report, new Date());
  const form = String(body)
    .replace(id, '%s')
    .replace(formatTime(finishedAt), '%s')
    .replace(report.run_id, '%s');
  const time = `to_char(accepted_at AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`;
  return `convert_to(format('${form}', id, ${time}, run_id), 'UTF8')`;
}

/** `columns` are those that not every release has. */
function receiversSql({ prefix, accounts, receivers }: Filling, columns: Record<string, string>): string {
  return `
    INSERT INTO receivers (id, account_id, ${Object.keys(columns).join(', ')})
    SELECT gen_random_uuid(), '${prefix}' || n % ${accounts}, ${Object.values(columns).join(', ')}
    FROM generate_series(1, ${accounts * receivers}) n;
    INSERT INTO receiver_health SELECT id FROM receivers ON CONFLICT DO NOTHING`;
}

/** `columns` are those of a delivery that not every release has. No trigger runs, and so no check of a foreign key. */
function historySql(history: History, columns: Record<string, string>): string {
  const { prefix, accounts, events, queued, ending = 'succeeded', daysOld } = history;
  const result = ending === 'succeeded' ? '204, NULL' : `500, 'http_status'`;
  return `
    SET LOCAL session_replication_role = replica;
    CREATE TEMPORARY TABLE made ON COMMIT DROP AS
    SELECT gen_random_uuid() AS id, gen_random_uuid() AS run_id, '${prefix}' || n % ${accounts} AS account_id,
           ${events} - n / ${accounts} AS position, CASE WHEN n / ${accounts} < ${queued} THEN 'pending' ELSE '${ending}' END AS status,
           at - interval '${daysOld?.events ?? 0} days' AS accepted_at, at - interval '${daysOld?.deliveries ?? 0} days' AS at
    FROM generate_series(${accounts * events - 1}, 0, -1) n,
         LATERAL (SELECT now() - interval '1 day' / ${accounts * events} * n AS at) spread;

    INSERT INTO events (id, account_id, run_id, type, body, finished_at, accepted_at)
    SELECT id, account_id, run_id, 'agent.run.succeeded', ${bodySql()}, accepted_at, accepted_at FROM made;
    INSERT INTO feed SELECT id, account_id, accepted_at, position FROM made;
    INSERT INTO feed_ends SELECT account_id, max(position) FROM made GROUP BY account_id;

    WITH entries AS (
      INSERT INTO deliveries (
        account_id, receiver_id, event_id, event_type, run_id, created_at, changed_at, status,
        attempts, last_attempt_at, http_status, error, ${Object.keys(columns).join(', ')}
      )
      SELECT r.account_id, r.id, made.id, 'agent.run.succeeded', run_id, at, at, status,
             (status <> 'pending')::integer, attempt.*, ${Object.values(columns).join(', ')}
      FROM made JOIN receivers r ON r.account_id = made.account_id
      LEFT JOIN LATERAL (SELECT at, ${result}) attempt (started_at, http_status, error) ON status <> 'pending'
      ORDER BY at
      RETURNING *
    )
    INSERT INTO attempts (delivery_id, number, receiver_id, started_at, duration_ms, http_status, error)
    SELECT id, 1, receiver_id, last_attempt_at, 20, http_status, error FROM entries WHERE attempts > 0`;
}

/** Writes events and their deliveries straight into the database, for accounts that have receivers and no event yet. */
export async function fillHistory(stack: Stack, history: History): Promise<void> {
  await stack.sql(`
    ${historySql(history, { kind: `'${KIND}'`, is_undelivered: `status = 'failed'`, has_workflow: `status <> 'pending'` })};
    INSERT INTO queue (delivery_id, receiver_id, account_id, seq, priority, available_at)
    SELECT id, receiver_id, account_id, seq, 'event', created_at FROM deliveries
    WHERE status = 'pending' AND account_id IN (SELECT account_id FROM made);
    ANALYZE`);
}

/** Writes the receivers too. They have no secret that can be read, so none can be sent to. */
export async function fill(stack: Stack, filling: Filling): Promise<void> {
  await stack.sql(
    receiversSql(filling, {
      origin: `'https://unused.example.test'`,
      sealed_url: `'unused'`,
      sealed_secret: `'unused'`,
    }),
  );
  await fillHistory(stack, filling);
}

export const keyIdOf = ({ env }: Stack): string =>
  new Keyring([Buffer.from(env.OLESA_ENCRYPTION_KEYS ?? '', 'base64')]).currentKeyId;

/** The same in the schema of 0.2.0. */
export async function fillLastRelease(stack: Stack, filling: Filling): Promise<void> {
  const columns = {
    queued: `status = 'pending'`,
    started: `status <> 'pending'`,
    next_attempt_at: `CASE WHEN status = 'pending' THEN at END`,
  };
  const receivers = { url: `'https://unused.example.test/'`, sealed_secret: `'v1.${keyIdOf(stack)}.unused'` };
  await stack.sql(`${receiversSql(filling, receivers)}; ${historySql(filling, columns)}; ANALYZE`);
}

/** Does now the work that a filling causes once: counting its attempts, where no service runs to do so, and the vacuum. */
export async function settle(stack: Stack, stores?: Stores): Promise<void> {
  if (stores) await stack.sql(REWIND_COUNTER);
  while ((await stores?.counter.step())?.hasMore);
  await stack.sql('VACUUM');
  await stack.sql('CHECKPOINT');
}
