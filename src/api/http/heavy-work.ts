import { setImmediate, setTimeout } from 'node:timers/promises';
import { Mutex } from 'async-mutex';

/**
 * Runs work that blocks the event loop one piece at a time, and rests half as long after each. A single turn of the
 * loop would not do: Node accepts one connection in a turn, and a small request needs many turns.
 */
export class HeavyWork {
  private readonly mutex = new Mutex();

  async run<T>(work: () => T): Promise<T> {
    const release = await this.mutex.acquire();
    const start = performance.now();
    // Timed to the end of the turn, which takes in what the caller does with the result.
    void setImmediate()
      .then(() => setTimeout((performance.now() - start) / 2))
      .then(release);
    return work();
  }
}
