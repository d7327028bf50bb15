import { setTimeout as sleep } from 'node:timers/promises';
import { Semaphore } from 'async-mutex';
import { DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { LOCK_TIMEOUT_MS } from './lock-waits.js';
import { DatabaseBusyError, isLockTimeout } from './outage.js';

/** How long a call waits for a connection, and with what priority. */
export interface Admission {
  waitMs?: number;
  /** The waiting call with the highest priority goes first. */
  priority?: number;
}

/**
 * Runs `work` while holding the semaphore, or throws `DatabaseBusyError` if the semaphore is not free by the deadline.
 */
async function within<T>(
  places: Semaphore,
  deadline: number,
  priority: number,
  work: () => Promise<T>,
): Promise<T> {
  const mustWait = places.isLocked();
  const acquired = places.acquire(1, priority);
  if (mustWait) {
    await new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => {
        void acquired.then(([, release]) => release());
        reject(new DatabaseBusyError('connection'));
      }, deadline - performance.now());
      void acquired.then(() => {
        clearTimeout(timer);
        resolve();
      });
    });
  }
  try {
    return await work();
  } finally {
    places.release();
  }
}

/**
 * Limits the connections that one kind of work may hold at once. Calls wait here and never in the driver's pool,
 * because the driver reports a long wait and a dead server with the same error.
 */
export class PoolShare {
  private readonly places: Semaphore;
  private readonly retries: Semaphore;
  private isWaitingLong = false;

  /** Without `whole`, this is the whole pool. */
  constructor(
    private readonly size: number,
    private readonly whole?: PoolShare,
  ) {
    this.places = new Semaphore(size);
    this.retries = new Semaphore(Math.max(1, Math.floor(size / 3)));
  }

  use<T>(
    work: () => Promise<T>,
    { waitMs = DB_CONNECT_TIMEOUT_MS, priority = 0 }: Admission = {},
  ): Promise<T> {
    const { whole } = this;
    const deadline = performance.now() + waitMs;
    return within(this.places, deadline, priority, () =>
      whole ? within(whole.places, deadline, priority, work) : work(),
    );
  }

  /**
   * Retries after a lock timeout share a third of the connections. A retry that times out again keeps its turn for a
   * short sleep, which halves their use of those connections. The newest call goes first, because a lock that has been
   * held for long is the least likely to be free.
   */
  retry<T>(work: () => Promise<T>, deadline: number): Promise<T> {
    return within(this.retries, deadline, deadline, () =>
      work().catch(async (error: unknown) => {
        if (isLockTimeout(error)) await sleep(LOCK_TIMEOUT_MS);
        throw error;
      }),
    );
  }

  /**
   * Lets one call at a time keep its connection during a long wait for a lock. Returns undefined if no connection can
   * be spared.
   */
  waitLong<T>(work: () => Promise<T>): Promise<T> | undefined {
    if (this.isWaitingLong || this.size < 3) return undefined;
    this.isWaitingLong = true;
    return work().finally(() => (this.isWaitingLong = false));
  }
}
