import { Mutex } from 'async-mutex';
import type { Lease } from '../../domain/delivery.js';
import type { Offer } from '../../scheduling/ready-list.js';
import type { Rules } from '../../scheduling/load.js';
import type { Reach } from '../../scheduling/order.js';
import { Scheduler, type View } from '../../scheduling/scheduler.js';
import type { Database } from '../connection/database.js';
import { columnsOf } from '../statement.js';
import { lease, LOCK_LEASES, readForClaim } from './leases.sql.js';
import type { Scan } from './scan-store.js';

/** After losing a race for the leases, so that two processes do not stay in step. */
const LONGEST_SLEEP_AFTER_RACE_MS = 10;

export interface Claimed {
  /** In the order they were given. */
  leases: Lease[];
  /** How long nothing more can be claimed, unless there is an offer or a lease ends. */
  sleepMs: number;
}

/** A dispatcher's claims: it reads what its `Scheduler` asks for, and writes what that decides. */
export class ClaimStore {
  private readonly scheduler: Scheduler;
  private readonly claiming = new Mutex();
  /** What the scheduler is to hear once the claim under way has been decided. */
  private readonly news: (() => void)[] = [];
  /** PostgreSQL's clock less our monotonic one, as of the last read. */
  private clockOffset = Date.now() - performance.now();

  constructor(
    private readonly db: Database,
    rules: Rules,
    private readonly leaseMs: number,
  ) {
    this.scheduler = new Scheduler(rules);
  }

  offer(offer: Offer): void {
    this.tell(() => this.scheduler.offer(offer));
  }

  learn({ waiting, now }: Scan): void {
    this.clockOffset = now - performance.now();
    this.tell(() => this.scheduler.scan(waiting, now));
  }

  claim(
    limit: number,
    { sendsFirsts = false, ...reach }: Reach & { sendsFirsts?: boolean } = {},
  ): Promise<Claimed> {
    return this.claiming.runExclusive(async () => {
      this.passOnNews();
      const shortlist = this.scheduler.shortlist(limit, this.now());
      if (!shortlist) return { leases: [], sleepMs: this.scheduler.sleepMs(this.now()) };

      const listed = columnsOf(shortlist.entries, 'receiverId', 'accountId', 'from');
      const [view] = (await this.db.query(
        ...readForClaim({ ...listed, depth: shortlist.depth, leaseMs: this.leaseMs }),
      )) as [View & { newestLease: string }];
      this.clockOffset = view.now - performance.now();
      const grants = this.scheduler.decide(shortlist, view, limit, reach);

      const given = new Map<string, Lease>();
      try {
        for (const each of await this.write(
          grants.map(({ id }) => id),
          { newestLease: view.newestLease, sendsFirsts },
        ))
          given.set(each.id, each);
      } finally {
        for (const grant of grants) if (!given.has(grant.id)) this.scheduler.offer(grant);
      }
      this.passOnNews();
      const sleepMs =
        given.size < grants.length
          ? Math.random() * LONGEST_SLEEP_AFTER_RACE_MS
          : this.scheduler.sleepMs(this.now());
      return { leases: grants.flatMap(({ id }) => given.get(id) ?? []), sleepMs };
    });
  }

  private async write(ids: string[], terms: { newestLease: string; sendsFirsts: boolean }): Promise<Lease[]> {
    if (ids.length === 0) return [];
    const [, leases] = await this.db.atOnce<[unknown[], Lease[]]>(
      [LOCK_LEASES, []],
      lease({ ids, ...terms, leaseMs: this.leaseMs }),
    );
    return leases;
  }

  private now(): number {
    return performance.now() + this.clockOffset;
  }

  private tell(news: () => void): void {
    this.news.push(news);
    if (!this.claiming.isLocked()) this.passOnNews();
  }

  private passOnNews(): void {
    for (const news of this.news.splice(0)) news();
  }
}
