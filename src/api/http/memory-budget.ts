import { Semaphore, type SemaphoreInterface, withTimeout } from 'async-mutex';
import type { FastifyReply } from 'fastify';
import { Problem } from '../../domain/problem.js';
import { whenOver } from './reply-end.js';

const MIB = 1024 * 1024;

/** A body up to this size counts as small. The largest event fits. */
export const SMALL_BYTES = 256 * 1024;

/** How long a request waits for memory before it gets a 503. */
const WAIT_MS = 5_000;

/** A client that reads nothing of a large reply for this long is disconnected, to free the memory. */
const IDLE_MS = 30_000;

/** The limit on the number of JSON values keeps any parsed body within this cost. */
const MAX_COST = 128 * MIB;

/** The memory that a parsed body may need. A body of nothing but `{},` takes twenty times its size. */
export const costOf = (bytes: number): number => Math.min(20 * bytes, MAX_COST);

/** Semaphores count in units of 64 KiB, because each release takes time in proportion to the free units. */
const unitsOf = (bytes: number): number => Math.ceil(bytes / (64 * 1024));

const semaphoreOf = (bytes: number): SemaphoreInterface =>
  withTimeout(new Semaphore(unitsOf(bytes)), WAIT_MS);

function overloaded(): never {
  throw new Problem('overloaded', 'Too many large bodies are in hand. Send the same request again shortly.', {
    retryAfterSeconds: 2,
  });
}

/** One request's part of a semaphore. It is released when the reply has been sent or the client has disconnected. */
class Reservation {
  private units = 0;
  private isReleased = false;

  constructor(
    private readonly semaphore: SemaphoreInterface,
    reply: FastifyReply,
  ) {
    whenOver(reply, () => this.release());
  }

  /** Growing waits for free memory, and shrinking never waits. Calls must not overlap. */
  async resize(bytes: number): Promise<void> {
    const more = unitsOf(bytes) - this.units;
    if (more > 0) await this.semaphore.acquire(more).catch(overloaded);
    this.units += more;
    if (more < 0) this.semaphore.release(-more);
    // The client may have disconnected during the wait.
    if (this.isReleased) this.release();
  }

  release(): void {
    this.isReleased = true;
    if (this.units > 0) this.semaphore.release(this.units);
    this.units = 0;
  }
}

/** A semaphore of which each account may take only a share. */
class Pool {
  readonly total: SemaphoreInterface;
  private readonly shares = new Map<string, { semaphore: SemaphoreInterface; requests: number }>();

  constructor(
    bytes: number,
    private readonly shareBytes = bytes,
  ) {
    this.total = semaphoreOf(bytes);
  }

  async reserve(reply: FastifyReply, bodyBytes: number): Promise<void> {
    const { caller } = reply.request;
    if (caller) await new Reservation(this.shareOf(caller.accountId, reply), reply).resize(costOf(bodyBytes));
    await new Reservation(this.total, reply).resize(costOf(bodyBytes));
  }

  private shareOf(accountId: string, reply: FastifyReply): SemaphoreInterface {
    const share = this.shares.get(accountId) ?? { semaphore: semaphoreOf(this.shareBytes), requests: 0 };
    this.shares.set(accountId, share);
    share.requests++;
    whenOver(reply, () => {
      if (--share.requests === 0) this.shares.delete(accountId);
    });
    return share.semaphore;
  }
}

/**
 * Limits the memory that request and reply bodies use at once. Each kind of body has its own pool. A semaphore serves
 * its waiters in order, so in a single pool one waiting large body would block every small request behind it.
 */
export class MemoryBudget {
  private readonly accountRequests = new Pool(48 * MIB, 6 * MIB);
  private readonly publicRequests = new Pool(4 * MIB);
  private readonly platformRequests = new Pool(64 * MIB);
  private readonly largeRequests = new Pool(2 * MAX_COST);
  private readonly largeReplies = new Pool(2 * MAX_COST, MAX_COST);
  /**
   * The share of `largeRequests` for bodies whose size is not known yet. Only these bodies wait for more memory while
   * they hold some. The rest of the pool fits the largest body, so they cannot deadlock.
   */
  private readonly unknownSizeShare = semaphoreOf(MAX_COST);

  /** Only the platform may send a large body. */
  reserveRequest(reply: FastifyReply, bytes: number): Promise<void> {
    const { caller, routeOptions } = reply.request;
    if (bytes > SMALL_BYTES) return this.largeRequests.reserve(reply, bytes);
    if (caller) return this.accountRequests.reserve(reply, bytes);
    if (routeOptions.config.access === 'public') return this.publicRequests.reserve(reply, bytes);
    return this.platformRequests.reserve(reply, bytes);
  }

  /**
   * For a large body that is chunked or compressed. Reserves enough to buffer the route's largest body. Before parsing,
   * call the returned function with the real size, to reserve what the parsed body needs.
   */
  async reserveUnknownSize(reply: FastifyReply): Promise<(bytes: number) => Promise<void>> {
    const { bodyLimit } = reply.request.routeOptions;
    const share = new Reservation(this.unknownSizeShare, reply);
    const memory = new Reservation(this.largeRequests.total, reply);
    await share.resize(bodyLimit);
    await memory.resize(bodyLimit);
    return async (bytes) => {
      await memory.resize(costOf(bytes));
      share.release();
    };
  }

  async reserveReply(reply: FastifyReply, bytes: number): Promise<void> {
    if (bytes <= SMALL_BYTES) return;
    await this.largeReplies.reserve(reply, bytes);
    reply.raw.setTimeout(IDLE_MS);
  }
}
