import type { FeedPage, FeedRequest, FeedStore } from '../../db/events/feed-store.js';
import { Problem } from '../../domain/problem.js';
import { OneAtATime } from '../../db/batching/one-at-a-time.js';
import type { Caller } from '../auth/authenticator.js';
import { ALL_TYPES, type FeedQuery } from './events.schemas.js';

const MAX_READERS_PER_ACCOUNT = 20;

interface ReadOptions {
  hungUp: AbortSignal;
  /** Waits for room in memory for a page of this size. */
  reserveMemory: (bytes: number) => Promise<void>;
}

interface Reader {
  /** How far it has read, once it has. */
  place?: string;
  wake: () => void;
}

/** The feed's long polls. While they wait they hold memory and their own sockets, and no database connection. */
export class FeedReaders {
  private readonly waiting = new Map<string, Set<Reader>>();
  private readonly reads = new OneAtATime();
  /** Those that have found nothing to read, and so keep their sockets for long. */
  private readonly parked = new Set<Reader>();
  private maxParked = Infinity;
  private isClosing = false;

  constructor(private readonly feed: FeedStore) {}

  /** Sets how many may wait in this process, of all accounts. */
  limitTo(readers: number): void {
    this.maxParked = readers;
  }

  /** Answers at the first page that is not empty, or when the wait is over or the caller has hung up. */
  async read(
    { accountId, actor }: Caller,
    { after, since, wait, types: names, ...request }: FeedQuery,
    { hungUp, reserveMemory }: ReadOptions,
  ): Promise<FeedPage> {
    const types = names.includes(ALL_TYPES) ? undefined : names;
    // One at a time, so that an account has at most one page in memory for which there is no room yet.
    const readFrom = (from: FeedRequest['from']): Promise<FeedPage> =>
      this.reads.run(accountId, async () => {
        const page = await this.feed.read(accountId, { ...request, types, from });
        await reserveMemory(page.bodies.reduce((bytes, { length }) => bytes + length, 0));
        return page;
      });
    if (wait === 0) return readFrom(after ?? since);

    const reader = this.join(accountId);
    const wanted = { still: true };
    function end(): void {
      wanted.still = false;
      reader.wake();
    }
    const timer = setTimeout(end, wait * 1_000);
    hungUp.addEventListener('abort', end);
    try {
      for (let from: FeedRequest['from'] = after ?? since; ;) {
        // Before the read, so that an event which comes during it is not slept through.
        const woken = new Promise<void>((resolve) => (reader.wake = resolve));
        const page = await readFrom(from);
        if (page.bodies.length > 0 || page.hasMore || !wanted.still || this.isClosing) {
          await this.feed.requireValidActor(accountId, actor);
          return page;
        }
        [from, reader.place] = [page.next, page.next.place];
        this.park(reader);
        await woken;
      }
    } finally {
      clearTimeout(timer);
      this.leave(accountId, reader);
    }
  }

  wake(accountId: string): void {
    for (const reader of this.waiting.get(accountId) ?? []) reader.wake();
  }

  /** Wakes those whose announcement was lost, with one question for all. */
  async sweep(): Promise<void> {
    const readers = [...this.waiting].flatMap(([accountId, each]) =>
      [...each].flatMap(({ place }) => (place ? { accountId, place } : [])),
    );
    if (readers.length > 0) for (const accountId of await this.feed.withNews(readers)) this.wake(accountId);
  }

  /** Answers all at once, so that the process can stop. */
  close(): void {
    this.isClosing = true;
    for (const accountId of this.waiting.keys()) this.wake(accountId);
  }

  private join(accountId: string): Reader {
    const readers = this.waiting.get(accountId) ?? new Set();
    if (readers.size >= MAX_READERS_PER_ACCOUNT) {
      throw new Problem(
        'rate_limited',
        `An account can have ${MAX_READERS_PER_ACCOUNT} readers waiting at once. Use fewer.`,
        {
          retryAfterSeconds: 5,
        },
      );
    }
    const reader = { wake: (): void => undefined };
    this.waiting.set(accountId, readers.add(reader));
    return reader;
  }

  private park(reader: Reader): void {
    if (!this.parked.has(reader) && this.parked.size >= this.maxParked) {
      throw new Problem('overloaded', 'Too many readers are waiting. Send the same request again shortly.', {
        retryAfterSeconds: 5,
      });
    }
    this.parked.add(reader);
  }

  private leave(accountId: string, reader: Reader): void {
    this.parked.delete(reader);
    const readers = this.waiting.get(accountId);
    readers?.delete(reader);
    if (readers?.size === 0) this.waiting.delete(accountId);
  }
}
