import type { Lease } from '../../domain/delivery.js';
import type { Shortlist, View } from '../../scheduling/scheduler.js';
import type { Database } from '../connection/database.js';
import { columnsOf } from '../statement.js';
import { lease, LOCK_LEASES, readForClaim } from './leases.sql.js';

export interface ClaimView extends View {
  /** The highest lease number at the time of the read. `lease` uses it to detect a race. */
  newestLease: string;
}

/** The two statements of a claim: a read before the scheduler decides, and a write after it. */
export class ClaimStore {
  constructor(
    private readonly db: Database,
    private readonly leaseMs: number,
  ) {}

  async read({ entries, depth }: Shortlist): Promise<ClaimView> {
    const listed = columnsOf(entries, 'receiverId', 'accountId', 'from');
    const [view] = await this.db.query<ClaimView>(
      ...readForClaim({ ...listed, depth, leaseMs: this.leaseMs }),
    );
    return view as ClaimView;
  }

  /** Leases those of these jobs that are still free. It leases none if another lease was given since the read. */
  async lease(ids: string[], terms: { newestLease: string; sendsFirsts: boolean }): Promise<Lease[]> {
    if (ids.length === 0) return [];
    const [, leases] = await this.db.atOnce<[unknown[], Lease[]]>(
      [LOCK_LEASES, []],
      lease({ ids, ...terms, leaseMs: this.leaseMs }),
    );
    return leases;
  }
}
