const LARGEST_BATCH = 100;
/** No item waits longer than this for the batch before it, which may be held up by a lock or a silent server. */
const PATIENCE_MS = 25;

interface Waiter<Item, Result> {
  item: Item;
  resolve: (result: Result | Promise<Result>) => void;
  reject: (error: unknown) => void;
}

/** Lets calls share one statement and one commit. A lone call goes at once, and those that come meanwhile go together. */
export class Batcher<Item, Result> {
  private readonly waiting: Waiter<Item, Result>[] = [];
  private underWay = 0;
  private timer?: NodeJS.Timeout;

  /** `answerAll` gives a result for each item, in order. If it throws, so does every call in the batch. */
  constructor(private readonly answerAll: (items: Item[]) => Promise<(Result | Promise<Result>)[]>) {}

  run(item: Item): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, resolve, reject });
      if (this.waiting.length > 1) return;
      if (this.underWay === 0) queueMicrotask(() => this.flush());
      else this.timer = setTimeout(() => this.flush(), PATIENCE_MS);
    });
  }

  private flush(): void {
    clearTimeout(this.timer);
    while (this.waiting.length > 0) void this.answer(this.waiting.splice(0, LARGEST_BATCH));
  }

  private async answer(batch: Waiter<Item, Result>[]): Promise<void> {
    this.underWay++;
    try {
      const results = await this.answerAll(batch.map(({ item }) => item));
      batch.forEach(({ resolve }, n) => resolve(results[n] as Result | Promise<Result>));
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.underWay--;
    this.flush();
  }
}
