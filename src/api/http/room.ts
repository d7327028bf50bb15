/** The measure of the memory that bodies take, and the wait for it. */
import { Semaphore, type SemaphoreInterface, withTimeout } from 'async-mutex';
import { Problem } from '../../domain/problem.js';

export const MIB = 1024 * 1024;

const WAIT_MS = 5_000;

/** The semaphore's work on each release grows with its capacity, so it counts in large units. */
export const unitsOf = (bytes: number): number => Math.ceil(bytes / (64 * 1024));

/** In units. The limit on values bounds what a large body takes. */
export const HIGHEST_COST = unitsOf(128 * MIB);

/** In units. Parsed, a body of nothing but `{},` takes twenty times its size. */
export const costOf = (bytes: number): number => Math.min(unitsOf(20 * bytes), HIGHEST_COST);

export const roomFor = (bytes: number): SemaphoreInterface =>
  withTimeout(new Semaphore(unitsOf(bytes)), WAIT_MS);

/** Waits briefly for so many units, which the caller must release. */
export async function acquire(room: SemaphoreInterface, units: number): Promise<void> {
  await room.acquire(units).catch(() => {
    throw new Problem(
      'overloaded',
      'Too many large bodies are in hand. Send the same request again shortly.',
      { retryAfterSeconds: 2 },
    );
  });
}
