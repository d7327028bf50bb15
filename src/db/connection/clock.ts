import type { Query } from './session.js';

const QUICK_READ_MS = 10;
const REUSE_FOR_MS = 1_000;

/** PostgreSQL's time. It may be a few milliseconds ahead, but is never behind. A fast reading is reused for a second. */
export class Clock {
  private last = { askedAt: -Infinity, now: 0 };

  async read(query: Query): Promise<Date> {
    const askedAt = performance.now();
    const sinceMs = askedAt - this.last.askedAt;
    if (sinceMs < REUSE_FOR_MS) return new Date(this.last.now + Math.ceil(sinceMs));

    const [{ now }] = (await query('SELECT now()')) as [{ now: Date }];
    if (performance.now() - askedAt < QUICK_READ_MS) this.last = { askedAt, now: +now + 1 };
    return now;
  }
}
