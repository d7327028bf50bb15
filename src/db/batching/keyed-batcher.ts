import { OneAtATime } from './one-at-a-time.js';

/** Answers one batch at a time for each key, such as an account. The items that come meanwhile make the key's next batch. */
export class KeyedBatcher<Item, Result> {
  private readonly turns = new OneAtATime();
  private readonly next = new Map<string, { items: Item[]; results: Promise<Result[]> }>();

  /** `answerAll` gives a result for each item, in order. */
  constructor(private readonly answerAll: (key: string, items: Item[]) => Promise<Result[]>) {}

  /** Whether any item with this key is unanswered. */
  has(key: string): boolean {
    return this.turns.has(key);
  }

  async run(key: string, item: Item): Promise<Result> {
    let batch = this.next.get(key);
    if (!batch) {
      const items: Item[] = [];
      const results = this.turns.run(key, () => {
        this.next.delete(key);
        return this.answerAll(key, items);
      });
      this.next.set(key, (batch = { items, results }));
    }
    const place = batch.items.push(item) - 1;
    return (await batch.results)[place] as Result;
  }
}
