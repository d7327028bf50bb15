import { setTimeout } from 'node:timers/promises';

/** After a key that is unknown, so that a flood of them makes fifty queries a second at most. */
const SLEEP_AFTER_MISS_MS = 20;

/**
 * Finds rows by a token's hash, one query at a time for all who ask. Nothing is cached and each query begins after its
 * askers came, so a revoked key is refused at once and a new one is never locked out.
 */
export class BatchedLookUp<Row extends { hash: Buffer }> {
  private next?: { hashes: Buffer[]; rows: Promise<Map<string, Row>> };
  private free: Promise<unknown> = Promise.resolve();

  constructor(private readonly findAll: (hashes: Buffer[]) => Promise<Row[]>) {}

  async find(hash: Buffer): Promise<Row | undefined> {
    const batch = (this.next ??= this.schedule());
    batch.hashes.push(hash);
    return (await batch.rows).get(hash.toString('hex'));
  }

  private schedule(): NonNullable<typeof this.next> {
    const hashes: Buffer[] = [];
    const rows = this.free.then(async () => {
      this.next = undefined;
      return new Map((await this.findAll(hashes)).map((row) => [row.hash.toString('hex'), row]));
    });
    this.free = rows.then(
      (found) =>
        hashes.every((hash) => found.has(hash.toString('hex'))) ? undefined : setTimeout(SLEEP_AFTER_MISS_MS),
      () => undefined,
    );
    return { hashes, rows };
  }
}
