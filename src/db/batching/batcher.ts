import { partsOf, withoutLockRetries } from '../connection/lock-waits.js';
import { isLockTimeout } from '../connection/outage.js';

const LARGEST_BATCH = 100;
/** An item waits at most this long for the previous batch, which a slow server may be holding up. */
const LONGEST_WAIT_MS = 25;

interface Waiter<Item, Result> {
  item: Item;
  resolve: (result: Result | Promise<Result>) => void;
  reject: (error: unknown) => void;
}

/**
 * Lets calls share one statement and one commit. The first call runs at once, and calls that arrive meanwhile form the
 * next batch.
 */
export class Batcher<Item, Result> {
  private readonly waiting: Waiter<Item, Result>[] = [];
  private underWay = 0;
  private timer?: NodeJS.Timeout;

  /**
   * `answerAll` returns a result for each item, in order. If it throws, every call in the batch fails. After a lock
   * timeout it is called again with smaller and smaller parts of the batch, until the blocked item waits alone. So it
   * must be safe to repeat, unless `handlesLocks` says that it deals with lock timeouts itself.
   */
  constructor(
    private readonly answerAll: (items: Item[]) => Promise<(Result | Promise<Result>)[]>,
    private readonly options = { handlesLocks: false },
  ) {}

  run(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, resolve, reject });
      if (this.waiting.length > 1) return;
      if (this.underWay === 0) queueMicrotask(() => this.flush());
      else this.timer = setTimeout(() => this.flush(), LONGEST_WAIT_MS);
    });
  }

  private flush(): void {
    clearTimeout(this.timer);
    while (this.waiting.length > 0) void this.answer(this.waiting.splice(0, LARGEST_BATCH));
  }

  private async answer(batch: Waiter<Item, Result>[]): Promise<void> {
    this.underWay++;
    await this.settle(batch, this.options.handlesLocks);
    this.underWay--;
    this.flush();
  }

  /** The retries after a lock timeout are not awaited, so that the next batch does not wait for them. */
  private async settle(batch: Waiter<Item, Result>[], mayWait: boolean): Promise<void> {
    const answerAll = (): Promise<(Result | Promise<Result>)[]> =>
      this.answerAll(batch.map(({ item }) => item));
    try {
      const results = await (mayWait ? answerAll() : withoutLockRetries(answerAll));
      batch.forEach(({ resolve }, n) => resolve(results[n] as Result | Promise<Result>));
    } catch (error) {
      if (mayWait || !isLockTimeout(error)) for (const { reject } of batch) reject(error);
      else for (const part of partsOf(batch)) void this.settle(part, batch.length === 1);
    }
  }
}
