import { RateLimiterMemory, RateLimiterRes } from 'rate-limiter-flexible';
import { Problem } from '../../domain/problem.js';

/** A per-minute limit for each account. Each process counts separately. */
export class RateLimit {
  private readonly limiter: RateLimiterMemory;

  constructor(
    private readonly perMinute: number,
    private readonly things: string,
  ) {
    this.limiter = new RateLimiterMemory({ points: perMinute, duration: 60 });
  }

  async consume(accountId: string): Promise<void> {
    try {
      await this.limiter.consume(accountId);
    } catch (refusal) {
      if (!(refusal instanceof RateLimiterRes)) throw refusal;
      const retryAfterSeconds = Math.max(Math.ceil(refusal.msBeforeNext / 1000), 1);
      throw new Problem(
        'rate_limited',
        `An account can make ${this.perMinute} ${this.things} a minute. Try again in ${retryAfterSeconds} s.`,
        { retryAfterSeconds },
      );
    }
  }
}
