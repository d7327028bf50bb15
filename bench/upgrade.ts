import { cli, runCli } from '../test/support/process.js';
import { buildRelease, RELEASES } from '../test/upgrade/release.js';
import { fillLastRelease, settle } from './fill.js';
import type { Lab } from './lab.js';
import { type Figure, progress, shown, timed } from './measure.js';

/** How long `migrate` takes on 1,000,000 deliveries of 0.2.0, with no service running. */
export async function upgrade(lab: Lab): Promise<Figure[]> {
  progress('Upgrade: writing 1,000,000 deliveries');
  const stack = await lab.stack();
  const released = cli(['migrate'], stack.env, await buildRelease(RELEASES['0.2.0']));
  if ((await released.exited) !== 0) throw new Error(released.output);
  // The migration rewrites each delivery that has not succeeded: here 50,000 that have failed, and 9,500 that are pending.
  await fillLastRelease(stack, { prefix: 'a', accounts: 19, receivers: 5, events: 10_000, queued: 100 });
  await fillLastRelease(stack, {
    prefix: 'f',
    accounts: 1,
    receivers: 5,
    events: 10_000,
    queued: 0,
    ending: 'failed',
  });
  await settle(stack);

  progress('Upgrade: migrating');
  const ms = await timed(async () => {
    const { code, output } = await runCli(['migrate'], stack.env);
    if (code !== 0) throw new Error(output);
  });
  return [{ name: 'migrating 1,000,000 deliveries from 0.2.0', value: `${shown(ms / 1000)} s` }];
}
