import type { Stores } from '../src/db/stores.js';
import { median, repeated } from './measure.js';

const SAMPLES = 100;

/** Has these stores' claims know what is queued, now and from now on, as a dispatcher's do. */
export async function followQueue({ announcer, claims, scans }: Stores): Promise<void> {
  const ignore = (): void => undefined;
  announcer.listen({
    offered: (offer) => claims.offer(offer),
    leaseEnded: ignore,
    holdLifted: ignore,
    cancelled: ignore,
    stored: ignore,
  });
  claims.learn(await scans.take());
}

/** The median milliseconds of a claim of 16. Each lease is given back, so that the queue keeps its size. */
export async function claimMs({ claims, leases }: Stores): Promise<number> {
  const times = await repeated(SAMPLES, async () => {
    const start = performance.now();
    const claimed = await claims.claim(16);
    const ms = performance.now() - start;
    if (claimed.leases.length !== 16) throw new Error('The claim came back short');
    await Promise.all(claimed.leases.map(({ id }) => leases.stepBack(id)));
    return ms;
  });
  return median(times);
}
