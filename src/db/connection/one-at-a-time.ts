/** Runs each account's long statements one after another, so that together they hold one connection of the pool. */
export class OneAtATime {
  private readonly last = new Map<string, Promise<unknown>>();

  async run<T>(accountId: string, work: () => Promise<T>): Promise<T> {
    const mine = (this.last.get(accountId) ?? Promise.resolve()).then(work, work);
    this.last.set(accountId, mine);
    try {
      return await mine;
    } finally {
      if (this.last.get(accountId) === mine) this.last.delete(accountId);
    }
  }
}
