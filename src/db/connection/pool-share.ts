import { setTimeout as sleep } from 'node:timers/promises';
import { Semaphore } from 'async-mutex';
import { DB_CONNECT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { LOCK_TIMEOUT_MS } from './lock-waits.js';
import { DatabaseBusyError, isLockTimeout } from './outage.js';

/** How a call asks for its connection. */
export interface Admission {
  waitMs?: number;
  /** Of the calls that are waiting, the one with the highest goes first. */
  priority?: number;
}

/** Runs `work` in one of the semaphore's places, or throws `DatabaseBusyError` if none is free in time. */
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
 * The connections that one kind of work may hold at once. Calls wait here and never in the driver's pool, which would
 * report a long wait just as it reports a server that does not answer.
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
   * Calls that have met a lock get a third of the connections, for half of the time, however many they are. The newest
   * goes first, since a lock that has been held for long is the least likely to be free.
   */
  retry<T>(work: () => Promise<T>, deadline: number): Promise<T> {
    return within(this.retries, deadline, deadline, () =>
      work().catch(async (error: unknown) => {
        if (isLockTimeout(error)) await sleep(LOCK_TIMEOUT_MS);
        throw error;
      }),
    );
  }

  /** Lets one call at a time keep its connection through a long wait for a lock. Undefined if none can be spared. */
  waitLong<T>(work: () => Promise<T>): Promise<T> | undefined {
    if (this.isWaitingLong || this.size < 3) return undefined;
    this.isWaitingLong = true;
    return work().finally(() => (this.isWaitingLong = false));
  }
}
