/** A receiver answers nothing, on a service that has room to spare. The referee counts its workflows at each send. */
import { DAY, HOUR, MINUTE, SECOND } from '../clock.js';
import { hanging } from '../servers.js';
import { type Run, World } from '../world.js';

export function deadReceivers(run: Run): void {
  for (const gapMs of [10, SECOND, 10 * SECOND, MINUTE, 10 * MINUTE, HOUR]) {
    const world = new World(run, `a dead receiver with an event every ${gapMs} ms`);
    world.stream(world.connect('dead, hanging', hanging), Math.min(3_000, (3 * DAY) / gapMs), gapMs);
    world.pass(3 * DAY);
  }
}
