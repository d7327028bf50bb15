import { setTimeout } from 'node:timers/promises';
import { TIMEOUTS_TO_COOL_DOWN } from '../../src/scheduling/throttle.js';
import { chance } from './random.js';
import type { Subscriber } from './subscriber.js';
import { SEND_TIMEOUT_MS, type World } from './world.js';

/** Long enough to clear the backlog. */
const LEAST_UP_MS = 15_000;
/** A limit is needed because other faults may stop every request from arriving. */
const LONGEST_HANG_MS = 5 * SEND_TIMEOUT_MS;

/** Makes a receiver hang and come back, again and again, for as long as the faults go on. */
export async function hangAgainAndAgain(
  world: World,
  subscriber: Subscriber,
  faults: { ended: boolean },
): Promise<void> {
  async function goOnUntil(at: number, isEnough = () => false): Promise<void> {
    while (!faults.ended && Date.now() < at && !isEnough()) await setTimeout(100);
  }

  for (let n = 0; !faults.ended; n++) {
    const luck = chance(world.seed, `hang/${subscriber.account.id}/${n}`);
    const before = subscriber.arrivals.length;
    const givenUp = () => subscriber.arrivals.slice(before).filter(({ endedAt }) => endedAt).length;
    subscriber.isHanging = true;
    await goOnUntil(Date.now() + LONGEST_HANG_MS, () => givenUp() >= TIMEOUTS_TO_COOL_DOWN);
    // By now its retries wait out a cooldown.
    await goOnUntil(Date.now() + luck * 2 * SEND_TIMEOUT_MS);
    subscriber.isHanging = false;
    await goOnUntil(Date.now() + (1 + luck) * LEAST_UP_MS);
  }
}
