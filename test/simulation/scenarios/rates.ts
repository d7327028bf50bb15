/** How fast one receiver's backlog goes out. */
import { MINUTE, SECOND } from '../clock.js';
import { answering, hanging, oneIn, type Server } from '../servers.js';
import { type Run, World } from '../world.js';

const MINUTES = 5;

/** Returns the successes per minute, from a backlog that lasts longer than the scenario. */
function drain(world: World, server: Server, maxPerMinute?: number) {
  const receiver = world.connect('in a scenario', server);
  receiver.facts.maxPerMinute = maxPerMinute;
  for (let n = 0; n < 1_300 * MINUTES; n++) world.service.accept(receiver);
  world.pass(MINUTES * MINUTE);
  return { receiver, rate: world.referee.countsOf(receiver).successes / MINUTES };
}

export function rareTrouble(run: Run): void {
  const usual = ({ dice }: World): Server => answering(dice, 204, 1.9 * SECOND, 2.1 * SECOND);
  const twin = new World(run, 'a receiver that takes 2 s');
  const full = drain(twin, usual(twin)).rate;

  for (const trouble of ['503', 'timeout']) {
    const world = new World(run, `one ${trouble} in a hundred`);
    const odd = trouble === '503' ? answering(world.dice, 503) : hanging;
    const { receiver, rate } = drain(world, oneIn(100, odd, usual(world)));
    world.referee.judge.check('proportion', rate >= 0.9 * full, receiver, `${rate} a minute against ${full}`);
  }
}

export function fullRate(run: Run): void {
  const world = new World(run, 'max_per_minute of 1,200');
  const { receiver, rate } = drain(world, answering(world.dice), 1_200);
  world.referee.judge.check('fullRate', rate >= 0.95 * 1_200, receiver, `${rate} a minute`);
}
