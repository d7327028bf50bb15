import { setTimeout } from 'node:timers/promises';
import { cli } from '../test/support/process.js';
import { buildRelease, RELEASES } from '../test/upgrade/release.js';
import { fill } from './fill.js';
import type { Lab } from './lab.js';
import { type Figure, progress, shown, timed } from './measure.js';

/** The migrations on 1,000,000 deliveries, while the last release takes reports, delivers and is read from. */
export async function upgrade(lab: Lab): Promise<Figure[]> {
  progress('Upgrade: writing 1,000,000 deliveries');
  const stack = await lab.stack();
  await stack.serve('all', {}, await buildRelease(RELEASES['0.2.0']));
  await fill(stack, { prefix: 'a', accounts: 20, receivers: 5, events: 10_000, queued: 0 });
  const { account, hook } = await stack.customer();
  await account.report();
  await hook.received(1);

  progress('Upgrade: migrating');
  const migration = cli(['migrate'], stack.env);
  const [ms, waits] = [timed(() => migration.exited), [] as number[]];
  while (migration.isRunning) {
    waits.push(await timed(() => account.report()), await timed(() => hook.journal()));
    await setTimeout(200);
  }
  if ((await migration.exited) !== 0) throw new Error(migration.output);
  await hook.received(1 + waits.length / 2);

  const worst = Math.max(...waits);
  return [
    {
      name: 'slowest request while 1,000,000 deliveries are migrated',
      value: `${shown(worst)} ms of ${waits.length}, in ${shown((await ms) / 1000)} s`,
      target: '≤ 1 s',
      holds: worst <= 1_000,
    },
  ];
}
