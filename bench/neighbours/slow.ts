import { setTimeout } from 'node:timers/promises';
import type { Account, Hook } from '../../test/support/account.js';
import type { Env } from '../../test/support/process.js';
import { answering } from '../../test/support/stack.js';
import { type Lab, OUTPUT, until } from '../lab.js';
import { type Figure, progress, quantile, ratio, repeated } from '../measure.js';
import { answeringAfter, warmCustomer, whileHeld } from './setting.js';

const ACCOUNTS = 200;
const ANSWER_MS = 10_000;
const BACKLOG = 60;
/** The samples span more than one slow answer, so some fall when the next wave of sends begins. */
const SAMPLES = 40;
const SAMPLE_EVERY_MS = 300;

/** Milliseconds from each report to its arrival. Reports are sent at fixed times, so that long delays do not stretch the run. */
async function delaysOf({ account, hook }: { account: Account; hook: Hook }): Promise<number[]> {
  const arrivals = new Map<unknown, number>();
  hook.server.respond = (request, response) => {
    arrivals.set(request.headers['x-olesa-event-id'], performance.now());
    answering(204)(request, response);
  };
  const reports = await Promise.all(
    Array.from({ length: SAMPLES }, async (_, n) => {
      await setTimeout((n + 1) * SAMPLE_EVERY_MS);
      const start = performance.now();
      const { event_id: id } = (await account.report(OUTPUT)) as { event_id: string };
      return { id, start };
    }),
  );
  await until(() => reports.every(({ id }) => arrivals.has(id)), 100);
  return reports.map(({ id, start }) => (arrivals.get(id) ?? NaN) - start);
}

/** A bystander's delay while slow but successful receivers of other accounts need more sends than the total cap allows. */
export async function slow(lab: Lab, env: Env): Promise<Figure[]> {
  const stack = await lab.stack('all', env);
  const bystander = await warmCustomer(stack);
  const neighbours = await repeated(ACCOUNTS, () => stack.customer(answeringAfter(ANSWER_MS, 204)));
  const sends = (): number[] => neighbours.map(({ hook }) => hook.server.requests.length);

  progress('Neighbours: quiet');
  const quiet = await delaysOf(bystander);

  progress('Neighbours: beside 200 slow accounts');
  await whileHeld(stack, async () => {
    for (const { account } of neighbours) await account.reportMany(BACKLOG, OUTPUT);
  });
  await until(() => Math.min(...sends()) > 0, 100);
  progress('Neighbours: each has had its first send');
  const beside = await delaysOf(bystander);
  if (Math.max(...sends()) >= BACKLOG) throw new Error('A backlog ran out during the measurement');

  const name = 'p90 delay beside 200 slow accounts, against quiet';
  return [ratio(name, quantile(beside, 0.9), quantile(quiet, 0.9), 'ms', ['≤', 3])];
}
