import { setTimeout } from 'node:timers/promises';
import { eventually } from '../support/wait.js';
import { chance, pick } from './random.js';
import type { Subscriber, World } from './world.js';

const LONGEST_STOP_MS = 6_000;

/** Sends a request again and again, through any fault, until it is answered as wanted. */
function insist(world: World, statuses: number[], ...request: Parameters<World['call']>): Promise<any> {
  return eventually(async () => {
    const { status, body } = await world.call(...request);
    if (!statuses.includes(status)) throw new Error(`${request[1]} got ${status}`);
    return body;
  }, 120_000);
}

/** Each stops a receiver, and returns what ends that. */
const STOPS = [
  async (world: World, { account, hook }: Subscriber) => {
    await insist(world, [200], 'POST', `${hook.path}/pause`, {}, account.id);
    return () => insist(world, [200], 'POST', `${hook.path}/resume`, {}, account.id);
  },
  (world: World, { account }: Subscriber) => hold(world, { account_id: account.id }),
  (world: World, { hook }: Subscriber) => hold(world, { host: hook.server.name }),
];

/** A request whose answer was lost may have placed a hold too, so all are lifted. */
async function hold(world: World, target: object) {
  await insist(world, [201], 'POST', '/v1/platform/holds', { reason: 'chaos', ...target });
  return async () => {
    for (const { id } of (await insist(world, [200], 'GET', '/v1/platform/holds')).data) {
      await insist(world, [204, 404], 'DELETE', `/v1/platform/holds/${id}`);
    }
  };
}

/** Pauses and holds receivers, one at a time, for as long as the faults go on. */
export async function stopAtRandom(world: World, faults: { ended: boolean }): Promise<void> {
  for (let n = 0; !faults.ended; n++) {
    const subscriber = pick(world.seed, `stop/${n}/whom`, world.subscribers.slice(0, 4));
    const end = await pick(world.seed, `stop/${n}/how`, STOPS)(world, subscriber);
    const from = Date.now();
    await setTimeout(LONGEST_STOP_MS * chance(world.seed, `stop/${n}/length`));
    subscriber.stops.push({ from, to: Date.now() });
    await end();
  }
}
