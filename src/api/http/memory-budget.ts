import type { SemaphoreInterface } from 'async-mutex';
import type { FastifyReply } from 'fastify';
import { type Claim, LargeRequests } from './large-requests.js';
import { whenOver } from './reply-end.js';
import { acquire, costOf, MIB, roomFor } from './room.js';

/** A body up to this size is small. The largest event is. */
export const SMALL_BYTES = 256 * 1024;

/** A caller who takes nothing for this long is cut off, so that what is held for it is freed. */
const IDLE_MS = 30_000;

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
  private readonly publicRequests = new Share(4 * MIB);
  private readonly smallRequests = new Share(64 * MIB);
  private readonly largeRequests = new LargeRequests(256 * MIB);
  private readonly largeReplies = new Share(256 * MIB, 128 * MIB);

  holdSmallRequest(reply: FastifyReply, bytes: number): Promise<void> {
    const { caller, routeOptions } = reply.request;
    if (caller) return this.accountRequests.hold(reply, bytes);
    return (routeOptions.config.access === 'public' ? this.publicRequests : this.smallRequests).hold(
      reply,
      bytes,
    );
  }

  /** Only the platform may send a large body. Its room is kept until the reply has gone or the caller has. */
  claimLargeRequest(reply: FastifyReply, length?: number): Claim {
    const claim = this.largeRequests.claim(length);
    whenOver(reply, () => claim.release());
    return claim;
  }

  async holdReply(reply: FastifyReply, bytes: number): Promise<void> {
    if (bytes <= SMALL_BYTES) return;
    await this.largeReplies.hold(reply, bytes);
    reply.raw.setTimeout(IDLE_MS);
  }
}

/** Waits briefly for room, and keeps it until the reply has gone or the caller has. */
async function take(room: SemaphoreInterface, reply: FastifyReply, bytes: number): Promise<void> {
  const units = costOf(bytes);
  await acquire(room, units);
  whenOver(reply, () => room.release(units));
}
