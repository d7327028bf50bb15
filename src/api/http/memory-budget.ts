import { Semaphore, type SemaphoreInterface, withTimeout } from 'async-mutex';
import type { FastifyReply } from 'fastify';
import { Problem } from '../../domain/problem.js';

const MIB = 1024 * 1024;

/** A body up to this size is small. The largest event is. */
export const SMALL_BYTES = 256 * 1024;

/** Parsed, a body of nothing but `{},` takes twenty times its size. A large one is bounded by the limit on values. */
const costOf = (bytes: number): number => Math.min(20 * bytes, 128 * MIB);

const WAIT_MS = 5_000;
/** A caller who takes nothing for this long is cut off, so that what is held for it is freed. */
const IDLE_MS = 30_000;

/** The semaphore's work on each release grows with its capacity, so it counts in large units. */
const unitsOf = (bytes: number): number => Math.ceil(bytes / (64 * 1024));

const share = (bytes: number): SemaphoreInterface => withTimeout(new Semaphore(unitsOf(bytes)), WAIT_MS);

/** Bounds the bodies that are in memory at once. Each kind has a share of its own, so none starves another. */
export class MemoryBudget {
  private readonly smallRequests = share(64 * MIB);
  private readonly largeRequests = share(256 * MIB);
  private readonly largeReplies = share(256 * MIB);

  holdRequest(reply: FastifyReply, bytes: number): Promise<void> {
    return hold(bytes > SMALL_BYTES ? this.largeRequests : this.smallRequests, reply, bytes);
  }

  async holdReply(reply: FastifyReply, bytes: number): Promise<void> {
    if (bytes <= SMALL_BYTES) return;
    await hold(this.largeReplies, reply, bytes);
    reply.raw.setTimeout(IDLE_MS);
  }
}

/** Waits briefly for room, and keeps it until the reply has gone or the caller has. */
async function hold(budget: SemaphoreInterface, { raw }: FastifyReply, bytes: number): Promise<void> {
  const [, release] = await budget.acquire(unitsOf(costOf(bytes))).catch(() => {
    throw new Problem(
      'overloaded',
      'Too many large bodies are in hand. Send the same request again shortly.',
      {
        retryAfterSeconds: 2,
      },
    );
  });
  if (raw.destroyed) release();
  else raw.once('close', release);
}
