import { bodyOf } from '../test/support/api.js';
import { delaysOf, during, type Lab, MEMORY_BOUNDED, OUTPUT, serviceMb } from './lab.js';
import { type Figure, median, progress, ratio, shown } from './measure.js';

const EVENTS = 100_000;

/** Cancels 100,000 deliveries and recovers them. Measures each call's time and memory, and another account's delay. */
export async function recovery(lab: Lab): Promise<Figure[]> {
  progress(`Recovery: accepting ${EVENTS}`);
  const stack = await lab.stack('all');
  const healthy = await stack.customer();
  // This account's receivers never answer. Otherwise sending would keep the machine busy and hide the cost of the call.
  const { account, hook: old } = await stack.customer(() => undefined);
  await account.reportMany(EVENTS, OUTPUT);
  const { path } = await account.connect(old.server);
  await delaysOf(60, healthy);
  const quiet = median(await delaysOf(60, healthy));

  async function measure(name: string, work: () => Promise<void>): Promise<Figure[]> {
    progress(`Recovery: ${name}`);
    const before = serviceMb(stack);
    const { ms, delay, mb } = await during(work, stack, healthy);
    return [
      { name: `${name} 100,000 deliveries`, value: `${shown(ms / 1000)} s` },
      ratio('  memory meanwhile, against before', Math.max(before, mb), before, 'MB', MEMORY_BOUNDED),
      ratio("  another account's median delay meanwhile, against quiet", delay, quiet, 'ms', ['≤', 2]),
    ];
  }

  const disabling = await measure('cancelling', () => old.disable());
  const recovering = await measure('recovering', async () => {
    const reply = account.api.post(`${path}/recover`, { from_receiver_id: old.id });
    const { deliveries } = (await bodyOf(202, reply)) as { deliveries: number };
    if (deliveries !== EVENTS) throw new Error(`Only ${deliveries} events were recovered`);
  });
  return [...disabling, ...recovering];
}
