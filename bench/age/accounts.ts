import { randomUUID } from 'node:crypto';
import type { Endpoint } from '../../test/support/account.js';
import { bodyOf, reportFor } from '../../test/support/api.js';
import type { Stack } from '../../test/support/stack.js';
import { OUTPUT } from '../lab.js';

const BATCH = 500;

/** Accounts that are named as a filling's are, each with one receiver on the same server. */
export class Accounts {
  private reports = 0;

  constructor(
    private readonly stack: Stack,
    readonly prefix: string,
    readonly count: number,
  ) {}

  async connect({ url }: Endpoint): Promise<void> {
    for (let first = 0; first < this.count; first += BATCH) {
      const receivers = Array.from({ length: Math.min(BATCH, this.count - first) }, (_, n) => ({
        account_id: `${this.prefix}${first + n}`,
        id: randomUUID(),
        url,
        secret: `whsec_${randomUUID()}`,
      }));
      const reply = JSON.stringify(
        await bodyOf(200, this.stack.platform.post('/v1/platform/receivers/import', { receivers })),
      );
      if (reply.includes('"error"')) throw new Error(`An import failed: ${reply}`);
    }
  }

  /** A report of the account whose turn it is. */
  nextReport(): unknown {
    return reportFor(`${this.prefix}${this.reports++ % this.count}`, OUTPUT);
  }

  async report(): Promise<void> {
    await bodyOf(202, this.stack.platform.post('/v1/platform/runs', this.nextReport()));
  }

  async reportMany(count: number): Promise<void> {
    for (let left = count; left > 0; left -= BATCH) {
      const runs = Array.from({ length: Math.min(left, BATCH) }, () => this.nextReport());
      await bodyOf(200, this.stack.platform.post('/v1/platform/runs/batch', { runs }));
    }
  }
}
