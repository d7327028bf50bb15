import { eventually } from '../support/wait.js';
import { pick } from './random.js';
import type { World } from './world.js';

/** Breaks something, waits for `outage`, and mends it. It resolves at the fault's end. */
type Fault = (world: World, outage: () => Promise<void>, name: string) => Promise<void>;

function killing(exceptRole: string): Fault {
  return async (world, outage, name) => {
    const victim = pick(
      world.seed,
      name,
      world.processes.filter(({ role }) => role !== exceptRole),
    );
    await victim.service.stop('SIGKILL');
    await outage();
    victim.service = await world.stack.serve(victim.role);
  };
}

function killingTemporal(options: { empty: boolean }): Fault {
  return async (world, outage) => {
    await world.servers.temporal.stop('kill');
    const status = await world.report();
    if (status !== 202) world.violations.push(`Without Temporal a report got ${String(status)}, not 202`);
    await outage();
    await world.servers.startTemporal(options);
  };
}

export const FAULTS: Record<string, Fault> = {
  'kill -9 of an API': killing('worker'),
  'kill -9 of a worker': killing('api'),
  'kill -9 of Temporal': killingTemporal({ empty: false }),
  'Temporal restarted empty': killingTemporal({ empty: true }),

  async 'PostgreSQL stopped in immediate mode'(world, outage) {
    await world.servers.postgres.stop('immediate');
    const report = world.report();
    await outage();
    await world.servers.startPostgres();
    const status = await report;
    if (status !== 503) world.violations.push(`Without PostgreSQL a report got ${String(status)}, not 503`);
  },

  async 'a receiver deleted'(world, outage, name) {
    const subscriber = await world.subscribe(pick(world.seed, name, world.subscribers.slice(0, 4)).account);
    await outage();
    await eventually(async () => {
      if ((await subscriber.hook.journal('status=pending')).length > 0) return;
      await world.report();
      throw new Error('It has nothing pending to cancel');
    });
    await subscriber.hook.disable();
    subscriber.deletedAt = Date.now();
  },
};
