import { In, IsNull } from 'typeorm';
import { MOST_COUNTED } from '../../domain/delivery.js';
import type { Database, Query } from '../connection/database.js';
import { Receiver } from '../entities.js';
import { type LatestAttempt, latestAttemptAt } from '../journal/latest-attempt.js';
import { countRecovering, countTakenOver, countUndelivered } from '../journal/undelivered.js';
import { type Page, type PageRequest, readPage } from '../paging.js';
import { isPaused } from '../queue/facts.js';
import { countUpTo } from '../statement.js';
import { subscribesTo } from './selections.js';

/** The journal's statistics may show nothing pending just before an outage, so this reads the queue's own index. */
const countPending = (receiverId: string): string =>
  countUpTo(
    MOST_COUNTED,
    `SELECT FROM queue WHERE receiver_id = ${receiverId} AND state IN ('available', 'backoff')`,
  );

const countMarked = (receiverId: string): string =>
  countUpTo(MOST_COUNTED, `SELECT FROM deliveries WHERE is_undelivered AND receiver_id = ${receiverId}`);

const READ_FACTS = `
  SELECT id, ${countPending('r.id')} AS pending, ${countUndelivered('r')} AS undelivered,
         ${countTakenOver('r')} AS "takenOver", ${countRecovering('r')} AS recovering, latest.*
  FROM receivers r, LATERAL (${latestAttemptAt('r.id')}) latest WHERE id = ANY ($1)`;

/** Each of these filters has its own index, and matches few receivers. */
const FAILING = 'SELECT receiver_id FROM receiver_health WHERE failing_since IS NOT NULL';
const PAUSED = `SELECT id FROM receivers r WHERE ${isPaused('r')}`;

/** SQL for the receivers at a host or its subdomains. */
export const underHost = (host: string): string => `
  SELECT id FROM receivers
  WHERE reverse('.' || url_host(origin)) COLLATE "C" BETWEEN reverse('.' || ${host}) AND reverse('.' || ${host}) || '~'`;

/** Without the array, the planner would scan all receivers in page order and hope to find the matches early. */
const isAmong = (ids: string): string => `receiver.id = ANY (ARRAY(${ids}))`;

/** Pending deliveries come first, because an outage that began today has ended none yet. */
const RANK_FAILING = `
  SELECT receiver_id AS id FROM receiver_health h
  WHERE failing_since IS NOT NULL AND (SELECT disabled_at IS NULL FROM receivers WHERE id = h.receiver_id)
  ORDER BY ${countPending('h.receiver_id')} DESC, ${countMarked('h.receiver_id')} DESC, failing_since DESC LIMIT $1`;

export interface ReceiverFilter {
  id?: string;
  accountId?: string;
  /** Subdomains match too. */
  host?: string;
  /** Only this type's subscribers. */
  eventType?: string;
  failing?: boolean;
  paused?: boolean;
  includesDisabled?: boolean;
}

type Facts = LatestAttempt & Record<'pending' | 'undelivered' | 'takenOver' | 'recovering', number>;
export type Overview = Facts & { receiver: Receiver };

/** An operator's reads of receivers, across accounts. */
export class OverviewStore {
  constructor(private readonly db: Database) {}

  list(filter: ReceiverFilter, request: PageRequest): Promise<Page<Overview>> {
    const { id, accountId, host, eventType, failing, paused, includesDisabled } = filter;
    return this.db.session(async ({ manager, query }) => {
      const receivers = manager.createQueryBuilder(Receiver, 'receiver').where({
        ...(!includesDisabled && { disabledAt: IsNull() }),
        ...(id && { id }),
        ...(accountId && { accountId }),
      });
      if (host) receivers.andWhere(isAmong(underHost(':host')), { host });
      if (eventType) receivers.andWhere(subscribesTo('"receiver"', ':eventType'), { eventType });
      for (const [isWanted, ids] of [
        [failing, FAILING],
        [paused, PAUSED],
      ] as const) {
        if (isWanted !== undefined)
          receivers.andWhere(isWanted ? isAmong(ids) : `receiver.id NOT IN (${ids})`);
      }
      const page = await readPage(receivers, ['createdAt', 'id'], request);
      return { ...page, items: await withFacts(query, page.items) };
    });
  }

  /** The failing receivers that have the most events waiting, out of all active receivers. */
  worstFailing(limit: number): Promise<{ items: Overview[]; hasMore: boolean }> {
    return this.db.session(async ({ manager, query }) => {
      const ranked = await query<{ id: string }>(RANK_FAILING, [limit + 1]);
      const ids = ranked.slice(0, limit).map(({ id }) => id);
      const receivers = await manager.findBy(Receiver, { id: In(ids) });
      receivers.sort((a, b) => ids.indexOf(a.id) - ids.indexOf(b.id));
      return { items: await withFacts(query, receivers), hasMore: ranked.length > limit };
    });
  }
}

async function withFacts(query: Query, receivers: Receiver[]): Promise<Overview[]> {
  const rows = await query<Facts & { id: string }>(READ_FACTS, [receivers.map(({ id }) => id)]);
  const byId = new Map(rows.map((row) => [row.id, row]));
  return receivers.flatMap((receiver) => {
    const facts = byId.get(receiver.id);
    return facts ? { ...facts, receiver } : [];
  });
}
