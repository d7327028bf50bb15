/**
 * A statement waits only briefly for a lock, because meanwhile it holds a connection, its other locks and the rest of its
 * batch. Its transaction is then rolled back and tried again, and holds nothing between the tries.
 */
import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout } from 'node:timers/promises';
import { DB_STATEMENT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { DatabaseBusyError, isConflict, isLockTimeout } from './outage.js';

export const LOCK_TIMEOUT_MS = 50;
const LONGEST_PAUSE_MS = 250;
const TRIES_ON_CONFLICT = 3;
const CONFLICT_JITTER_MS = 50;
const PARTS = 8;

export interface Try {
  /** Whether an earlier try has timed out on a lock. */
  hasMetLock: boolean;
  /** No try begins after this time, by `performance.now()`. */
  deadline: number;
}

const batch = new AsyncLocalStorage<{ isUnderWay: boolean }>();

/** Within `work` a lock timeout is thrown, so that the caller can try the parts of its batch separately. */
export async function withoutLockRetries<T>(work: () => Promise<T>): Promise<T> {
  const mine = { isUnderWay: true };
  try {
    return await batch.run(mine, work);
  } finally {
    // Whatever `work` has started and left running inherits the context.
    mine.isUnderWay = false;
  }
}

/** Cuts up a batch that has met a lock, finely enough that two rounds find the blocked item. */
export const partsOf = <Item>(items: Item[]): Item[][] => chunksOf(items, Math.ceil(items.length / PARTS));

export function chunksOf<Item>(items: Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, n) =>
    items.slice(n * size, (n + 1) * size),
  );
}

/** Runs `work` again after a lock timeout, and throws `DatabaseBusyError` if the lock is not free by the deadline. */
export async function againOnLock<T>(work: (thisTry: Try) => Promise<T>): Promise<T> {
  const deadline = performance.now() + DB_STATEMENT_TIMEOUT_MS;
  for (let tries = 1; ; tries++) {
    try {
      return await work({ hasMetLock: tries > 1, deadline });
    } catch (error) {
      if (!isLockTimeout(error) || batch.getStore()?.isUnderWay) throw error;
      await setTimeout(Math.random() * Math.min(tries * LOCK_TIMEOUT_MS, LONGEST_PAUSE_MS));
      if (performance.now() > deadline) throw new DatabaseBusyError('lock');
    }
  }
}

/** Only for work that is a single transaction, of which a conflict leaves nothing behind. */
export async function againOnConflict<T>(work: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!isConflict(error) || tries === TRIES_ON_CONFLICT) throw error;
      await setTimeout(Math.random() * CONFLICT_JITTER_MS);
    }
  }
}
