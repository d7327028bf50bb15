import { Semaphore, type SemaphoreInterface, withTimeout } from 'async-mutex';
import type { FastifyReply } from 'fastify';
import { Problem } from '../../domain/problem.js';
import { whenOver } from './reply-end.js';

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

const roomFor = (bytes: number): SemaphoreInterface => withTimeout(new Semaphore(unitsOf(bytes)), WAIT_MS);

/** Room for one kind of body, of which one account can take only a part. */
class Share {
  private readonly whole: SemaphoreInterface;
  private readonly parts = new Map<string, { room: SemaphoreInterface; users: number }>();

  constructor(
    bytes: number,
    private readonly partBytes = bytes,
  ) {
    this.whole = roomFor(bytes);
  }

  async hold(reply: FastifyReply, bytes: number): Promise<void> {
    const { caller } = reply.request;
    if (caller) await take(this.partOf(caller.accountId, reply), reply, bytes);
    await take(this.whole, reply, bytes);
  }

  private partOf(accountId: string, reply: FastifyReply): SemaphoreInterface {
    const part = this.parts.get(accountId) ?? { room: roomFor(this.partBytes), users: 0 };
    this.parts.set(accountId, part);
    part.users++;
    whenOver(reply, () => {
      if (--part.users === 0) this.parts.delete(accountId);
    });
    return part.room;
  }
}

/** Bounds the bodies that are in memory at once. Each kind has a share of its own, so none starves another. */
export class MemoryBudget {
  private readonly accountRequests = new Share(48 * MIB, 6 * MIB);
  private readonly smallRequests = new Share(64 * MIB);
  private readonly largeRequests = new Share(256 * MIB);
  private readonly largeReplies = new Share(256 * MIB, 128 * MIB);

  holdRequest(reply: FastifyReply, bytes: number): Promise<void> {
    if (bytes > SMALL_BYTES) return this.largeRequests.hold(reply, bytes);
    return (reply.request.caller ? this.accountRequests : this.smallRequests).hold(reply, bytes);
  }

  async holdReply(reply: FastifyReply, bytes: number): Promise<void> {
    if (bytes <= SMALL_BYTES) return;
    await this.largeReplies.hold(reply, bytes);
    reply.raw.setTimeout(IDLE_MS);
  }
}

/** Waits briefly for room, and keeps it until the reply has gone or the caller has. */
async function take(room: SemaphoreInterface, reply: FastifyReply, bytes: number): Promise<void> {
  const [, release] = await room.acquire(unitsOf(costOf(bytes))).catch(() => {
    throw new Problem(
      'overloaded',
      'Too many large bodies are in hand. Send the same request again shortly.',
      { retryAfterSeconds: 2 },
    );
  });
  whenOver(reply, release);
}
