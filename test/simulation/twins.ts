/** Two receivers hang alike for an hour. Then one gets a hundred times the events, and must cost no more for it. */
import { HOUR, MINUTE, START } from './clock.js';
import { hanging } from './servers.js';
import type { World } from './world.js';

/** Late enough for most dead receivers to have gone quiet, so that only their own cooldowns delay these two. */
const HANG_AT = START + 18 * HOUR;

export const TWINS = 2;

export function addTwins(world: World): void {
  const { clock, referee } = world;
  const [from, until] = [HANG_AT + HOUR, HANG_AT + 4 * HOUR];

  const twin = (times: 1 | 100) => {
    const receiver = world.connect(`dead twin, ${times} ×`, hanging);
    const before = { attempts: 0, workflows: 0 };
    world.stream(receiver, 60, MINUTE, HANG_AT);
    world.stream(receiver, 60 * times, (3 * MINUTE) / times, from);
    const cost = () => ({
      attempts: referee.countsOf(receiver).tries - before.attempts,
      workflows: receiver.openWorkflows - before.workflows,
    });
    clock.at(from, () => Object.assign(before, cost()));
    return { receiver, cost };
  };
  const [quiet, loud] = [twin(1), twin(100)];

  clock.at(until, () => {
    const [usual, seen] = [quiet.cost(), loud.cost()];
    // Jitter may put one attempt on the other side of the period's end.
    const holds = seen.attempts <= usual.attempts + 1 && seen.workflows <= Math.max(usual.workflows, 0);
    referee.judge.check('deadCost', holds, loud.receiver, JSON.stringify({ usual, seen }));
  });
}
