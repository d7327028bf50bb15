import { bodyOf } from '../test/support/api.js';
import { delaysOf, type Lab, OUTPUT } from './lab.js';
import { type Figure, median, progress, ratio, residentMb, shown, timed } from './measure.js';

const EVENTS = 100_000;

/** Recovering 100,000 events: how long the call takes, its memory, and another account's delay meanwhile. */
export async function recovery(lab: Lab): Promise<Figure[]> {
  progress(`Recovery: accepting ${EVENTS}`);
  const stack = await lab.stack('all');
  const healthy = await stack.customer();
  // Its receivers never answer, so that the delay is the recovery's own and not that of sharing a busy machine.
  const { account, hook: old } = await stack.customer(() => undefined);
  await account.reportMany(EVENTS, OUTPUT);
  await old.disable();
  const { path } = await account.connect(old.server);
  await delaysOf(100, healthy);
  const quiet = median(await delaysOf(60, healthy));

  progress('Recovery: recovering');
  const pid = stack.service.child.pid ?? 0;
  const before = residentMb(pid);
  const call = { ended: false, deliveries: 0 };
  const ms = timed(async () => {
    const reply = account.api.post(`${path}/recover`, { from_receiver_id: old.id });
    Object.assign(call, await bodyOf(202, reply).finally(() => (call.ended = true)));
  });
  const [during, resident] = [[] as number[], [before]];
  while (!call.ended) {
    during.push(...(await delaysOf(1, healthy)));
    resident.push(residentMb(pid));
  }
  const seconds = (await ms) / 1000;
  if (call.deliveries !== EVENTS) throw new Error(`Only ${call.deliveries} events were recovered`);

  return [
    { name: 'the call that recovers 100,000 events', value: `${shown(seconds)} s` },
    ratio('memory during it, against before', Math.max(...resident), before, 'MB', ['≤', 1.2]),
    ratio("another account's median delay during it, against quiet", median(during), quiet, 'ms', ['≤', 2]),
  ];
}
