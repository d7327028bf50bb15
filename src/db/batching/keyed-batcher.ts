import { OneAtATime } from './one-at-a-time.js';

/**
 * Runs one batch at a time for each key, such as an account. Items that arrive meanwhile form that key's next batch.
 */
export class KeyedBatcher<Item, Result> {
  private readonly turns = new OneAtATime();
  private readonly next = new Map<string, { items: Item[]; results: Promise<Result[]> }>();

  /** `answerAll` returns a result for each item, in order. `delay` holds the next batch back, and items can still join it. */
  constructor(
    private readonly answerAll: (key: string, items: Item[]) => Promise<Result[]>,
    private readonly delay?: () => Promise<void> | undefined,
  ) {}

  /** Whether any item with this key is unanswered. */
  has(key: string): boolean {
    return this.turns.has(key);
  }

  async run(key: string, item: Item): Promise<Result> {
    let batch = this.next.get(key);
    if (!batch) {
      const items: Item[] = [];
      const results = this.turns.run(key, async () => {
        await this.delay?.();
        this.next.delete(key);
        return this.answerAll(key, items);
      });
      this.next.set(key, (batch = { items, results }));
    }
    const place = batch.items.push(item) - 1;
    return (await batch.results)[place] as Result;
  }
}
