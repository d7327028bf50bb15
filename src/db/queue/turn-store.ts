import type { AttemptId } from '../../domain/activities.js';
import type { SendCaps, Turn } from '../../domain/delivery.js';
import type { Announcer } from '../connection/announcer.js';
import type { Database } from '../connection/database.js';
import type { Bound } from '../connection/statement.js';
import { capsFor } from './gate.js';
import { LOCK_QUEUE, READ_OUTLOOK, refreshLines, type Ring } from './lines.js';
import { claim, requeueOverdue, stall, stepBack, wake } from './transitions.js';

/** A claim's own changes to the lines can wait this long: they only close gates, or move the time of one. */
const REFRESH_SOON_MS = 100;

export interface Claimed {
  /** In the order they were given. */
  turns: Turn[];
  /** How long nothing more can be claimed, unless the queue is announced to have changed. */
  restMs: number;
}

type ClaimRows = [
  [{ hasMore: boolean }],
  (Turn & { ring: Ring })[],
  [{ hasChanges: boolean; opensInMs: number | null }],
];

/**
 * Gives deliveries their turns to send, and takes them back. A turn is a lease on the delivery's row, so the caps
 * hold over all processes, and what a crash leaves behind lapses by itself.
 */
export class TurnStore {
  /** The accounts that this process served last in each ring. */
  private readonly cursors: Record<Ring, string> = { main: '', redeliveries: '', timing_out: '' };
  private turnsGiven = 0;

  constructor(
    private readonly db: Database,
    private readonly announcer: Announcer,
    private readonly caps: SendCaps,
    private readonly leaseMs: number,
  ) {}

  async claim(limit: number): Promise<Claimed> {
    const caps = capsFor('claim', this.caps);
    const [[{ hasMore }], rows, [{ hasChanges, opensInMs }]] = await this.underLock<ClaimRows>(
      refreshLines(caps),
      claim({ ...caps, cursors: this.cursors, limit, leaseMs: this.leaseMs, turnsGiven: this.turnsGiven }),
      [READ_OUTLOOK, []],
    );
    const turns = rows.map(({ ring, ...turn }) => {
      this.cursors[ring] = turn.accountId;
      return turn;
    });
    this.turnsGiven += turns.length;
    if (hasMore || turns.length === limit) return { turns, restMs: 0 };
    return {
      turns,
      restMs: Math.max(Math.min(opensInMs ?? Infinity, hasChanges ? REFRESH_SOON_MS : Infinity), 0),
    };
  }

  /** For a workflow that woke by itself, after a backoff. Undefined when the delivery is no longer pending. */
  async take(deliveryId: string): Promise<'granted' | 'queued' | undefined> {
    const [[row]] = await this.underLock<[{ granted: boolean }[]]>(
      wake({ ...capsFor('retry', this.caps), deliveryId, leaseMs: this.leaseMs, turnsGiven: 0 }),
    );
    if (row?.granted === false) this.announcer.moved();
    return row && (row.granted ? 'granted' : 'queued');
  }

  /** For a delivery whose gate closed after it got its turn. */
  async stepBack(deliveryId: string): Promise<void> {
    await this.move(stepBack({ deliveryId }));
  }

  /** For the dispatcher. A start that timed out may have gone through all the same, so a begun send keeps its turn. */
  async giveBackUnused({ id, attempts, started }: Turn): Promise<void> {
    await this.move(stall({ deliveryId: id, number: attempts + 1, started, isSender: false }));
  }

  /** For a worker that cannot make the attempt. */
  async giveBack(attempt: AttemptId): Promise<void> {
    await this.move(stall({ ...attempt, started: true, isSender: true }));
  }

  /** Queues again the deliveries whose turn lapsed or whose backoff should have ended, and counts them. */
  async requeueOverdue(limit: number): Promise<number> {
    const { length } = await this.db.query(...requeueOverdue({ limit }));
    if (length > 0) this.announcer.moved();
    return length;
  }

  /** Whether anything has happened that a claim has yet to see. */
  async hasChanges(): Promise<boolean> {
    return (await this.db.query<ClaimRows[2][0]>(READ_OUTLOOK)).some(({ hasChanges }) => hasChanges);
  }

  /** Keeps the lines up to date while nothing is claimed, and says whether there is more to do. */
  async refresh(): Promise<boolean> {
    const [[{ hasMore }]] = await this.underLock<[ClaimRows[0]]>(refreshLines(capsFor('claim', this.caps)));
    return hasMore;
  }

  private async move(transition: Bound): Promise<void> {
    await this.db.query(...transition);
    this.announcer.moved();
  }

  private async underLock<Rows extends unknown[][]>(...statements: Bound[]): Promise<Rows> {
    const [, ...rows] = await this.db.atOnce<[unknown[], ...Rows]>([LOCK_QUEUE, []], ...statements);
    return rows;
  }
}
