import { setImmediate, setTimeout } from 'node:timers/promises';
import { Mutex } from 'async-mutex';

/**
 * Runs tasks that block the event loop one at a time. After each task, it waits half as long as the task took, so that
 * other requests can run. One turn of the loop would be too little: Node accepts one connection per turn, and even a
 * small request needs many turns.
 */
export class HeavyWork {
  private readonly mutex = new Mutex();

  async run<T>(work: () => T): Promise<T> {
    const release = await this.mutex.acquire();
    const start = performance.now();
    // Measure until the end of this turn of the loop, to include the caller's work on the result.
    void setImmediate()
      .then(() => setTimeout((performance.now() - start) / 2))
      .then(release);
    return work();
  }
}
