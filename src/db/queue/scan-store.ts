import type { Backlog } from '../../domain/delivery.js';
import type { Offer } from '../../scheduling/ready-list.js';
import { backlogOf, type Waiting } from '../../scheduling/backlog.js';
import type { Database } from '../connection/database.js';
import { msOf, statement, timeAt } from '../statement.js';
import { gateFactsOf, OFFER } from './facts.js';

/**
 * A row for each receiver that has unfinished deliveries. A sample of 100% reads the whole queue in page order, which is
 * the fastest way. Allowing sequential scans instead would allow them for each receiver's facts too.
 */
const SCAN = `
  SELECT ${msOf('now()')} AS now, receiver_id AS "receiverId", account_id AS "accountId",
         ${gateFactsOf('alike.receiver_id')} AS facts,
         (SELECT ${msOf('last_answer_at')} FROM receiver_health WHERE receiver_id = alike.receiver_id) AS "lastAnswerAt",
         json_agg(json_build_object(
           'state', state, 'priority', priority, 'isRetry', is_retry, 'isOver', is_over, 'count', count,
           'seq', seq, 'since', ${msOf('since')}, 'waitingSince', ${msOf('waiting_since')}
         )) AS groups
  FROM (
    SELECT receiver_id, account_id, state, priority, is_retry,
           state <> 'available' AND coalesce(lease_until, available_at) <= now() AS is_over,
           count(*), min(seq) AS seq, min(available_at) AS since, min(least(available_at, stalled_since)) AS waiting_since
    FROM queue TABLESAMPLE SYSTEM (100) GROUP BY 1, 2, 3, 4, 5, 6
  ) alike
  GROUP BY receiver_id, account_id`;

/** Reads only what changed after `$since`, so a backlog does not slow it. `ORDER BY` makes the planner use the index. */
const findRecent = statement(`
  SELECT ${msOf('now()')} AS now,
         EXISTS (SELECT FROM queue WHERE lease_until >= since AND lease_until < now()) AS "hasLapsed",
         (SELECT coalesce(json_agg(offer), '[]') FROM (
           SELECT ${OFFER} FROM (
             SELECT receiver_id, account_id, priority, min(available_at) AS available_at FROM (
               SELECT * FROM queue WHERE state = 'available' AND queued_at >= since ORDER BY queued_at OFFSET 0
             ) jobs GROUP BY 1, 2, 3
           ) queued
         ) offer) AS offers
  FROM (SELECT coalesce(${timeAt('$since')}, now()) - interval '1 second' AS since) with_slow_commits`);

/** If a scan takes longer than this, readers of the backlog share its result instead of scanning again. */
const CHEAP_MS = 100;
/** Scans take about a hundredth of the time, however many live or dead rows the queue has. */
const SLEEP_FACTOR = 100;
const LONGEST_SLEEP_MS = 30_000;

export interface Scan {
  now: number;
  waiting: Waiting[];
}

export interface Recent {
  now: number;
  /** Whether a lease has lapsed. */
  hasLapsed: boolean;
  /** The receivers for which something was queued. */
  offers: Offer[];
}

/** Scans and polls of the queue. They measure the backlog, and find the jobs whose announcements a dispatcher missed. */
export class ScanStore {
  /** `costMs` is the shorter of the last two scans' times, so that one slow scan is ignored. */
  private last?: { backlog: Backlog; tookMs: number; costMs: number; endedAt: number };

  constructor(private readonly db: Database) {}

  /** How long to sleep before the next scan. */
  get sleepMs(): number {
    return Math.min(SLEEP_FACTOR * (this.last?.costMs ?? 0), LONGEST_SLEEP_MS);
  }

  async take(): Promise<Scan & { backlog: Backlog }> {
    const start = performance.now();
    const waiting = await this.db.query<Waiting & { now: number }>(SCAN);
    const now = waiting[0]?.now ?? Date.now();
    const [backlog, endedAt] = [backlogOf(waiting, now), performance.now()];
    const tookMs = endedAt - start;
    this.last = { backlog, endedAt, tookMs, costMs: Math.min(tookMs, this.last?.tookMs ?? 0) };
    return { now, waiting, backlog };
  }

  /** `since` is the `now` of the last call. */
  async findRecent(since: number | undefined): Promise<Recent> {
    return (await this.db.query<Recent>(...findRecent({ since })))[0] as Recent;
  }

  /** For a large queue, the result may be half a minute old. */
  async backlog(): Promise<Backlog> {
    const { last } = this;
    const isKept =
      last && last.costMs > CHEAP_MS && performance.now() < last.endedAt + this.sleepMs + CHEAP_MS;
    return isKept ? last.backlog : (await this.take()).backlog;
  }
}
