import type { Stores } from '../src/db/stores.js';
import type { Claimer } from '../src/dispatch/claimer.js';
import { median, repeated } from './measure.js';

const SAMPLES = 100;

export interface Claiming {
  stores: Stores;
  claimer: Claimer;
}

/** Tells the claimer what is queued, now and from now on, as the service does. */
export async function followQueue({ stores: { announcer, scans }, claimer }: Claiming): Promise<void> {
  const ignore = (): void => undefined;
  announcer.listen({
    offered: (offer) => claimer.offer(offer),
    leaseEnded: ignore,
    gatesChanged: ignore,
    cancelled: ignore,
    stored: ignore,
  });
  claimer.learn(await scans.take());
}

/** The median milliseconds of a claim of 16. Each lease is given back, so that the queue keeps its size. */
export async function claimMs({ stores: { leases }, claimer }: Claiming): Promise<number> {
  const times = await repeated(SAMPLES, async () => {
    const start = performance.now();
    const claimed = await claimer.claim(16);
    const ms = performance.now() - start;
    if (claimed.leases.length !== 16) throw new Error('The claim came back short');
    await Promise.all(claimed.leases.map(({ id }) => leases.stepBack(id)));
    return ms;
  });
  return median(times);
}
