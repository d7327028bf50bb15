import pMap from 'p-map';
import { Api, reportFor } from '../test/support/api.js';
import type { Stack } from '../test/support/stack.js';
import { rateOf, type Subject, subjectOf } from './callers.js';
import { delays, delaysOf, BASELINE, type Lab, OUTPUT, serviceMb } from './lab.js';
import {
  alternating,
  cpuMs,
  DELAY_NOT_WORSE,
  type Figure,
  median,
  quantile,
  RATE_NOT_WORSE,
  ratio,
  repeated,
  shown,
} from './measure.js';

type Customer = Awaited<ReturnType<Stack['customer']>>;

const DELIVERIES = 3_000;
const ENV = { OLESA_FIRST_ATTEMPT: 'direct', OLESA_SEND_TIMEOUT_MS: '5000' };
/** Beside hanging accounts, 0.3.0 had a p99 of 25 times its quiet median. A p99 is noisy, so the bound is twice that. */
const MOST_P99_RATIO = 50;
/** 0.3.0 used 320 MB there. */
const MOST_MB = 400;

/** graphile-worker, which only signs and posts. */
async function graphileOn(
  lab: Lab,
): Promise<{ subject: Subject; delays: (count: number) => Promise<number[]> }> {
  const stack = await lab.stack();
  const server = await stack.endpoint();
  const { output } = await lab.baseline('graphile-sender', { ...stack.env, RECEIVER_URL: server.url });
  const url = /http:\S+/.exec(output)?.[0] ?? '';
  const api = new Api(() => url, {});
  return {
    subject: { url, token: '', customers: [{ accountId: 'a', requests: server.requests }] },
    delays: (count) => delays(count, server, () => api.post('/', reportFor('a', OUTPUT))),
  };
}

/** `OLESA_FIRST_ATTEMPT=direct`, against the last release in the same mode, and against graphile-worker. */
export async function direct(lab: Lab): Promise<Figure[]> {
  const [stack, old] = [await lab.stack('all', ENV), await lab.releasedStack(ENV)];
  const [ours, released] = [await stack.customer(), await old.customer()];
  const graphile = await graphileOn(lab);

  const pids = [stack.service.child.pid ?? 0, lab.servers.postgres.pid];
  const cpu: number[][] = [];
  const rates = await alternating(
    'Deliveries a second',
    { warmUp: 2, counted: 3 },
    {
      async ours() {
        const before = pids.map(cpuMs);
        const rate = await rateOf(subjectOf(stack, [ours]), DELIVERIES);
        cpu.push(pids.map((pid, n) => (cpuMs(pid) - (before[n] ?? 0)) / DELIVERIES));
        return rate;
      },
      released: () => rateOf(subjectOf(old, [released]), DELIVERIES),
      graphile: () => rateOf(graphile.subject, DELIVERIES),
    },
  );
  const [service, postgres] = pids.map((_, n) => shown(median(cpu.slice(2).map((each) => each[n] ?? NaN))));
  const busyMb = serviceMb(stack);

  const lows = await alternating(
    'Delay at low load',
    { warmUp: 0, counted: 3 },
    {
      ours: () => delaysOf(20, ours),
      released: () => delaysOf(20, released),
      graphile: () => graphile.delays(20),
    },
  );
  await old.service.stop();
  const quiet = lows.ours.flat();
  const hanging = await besideHangingAccounts(stack, ours);

  return [
    ratio(
      `direct: deliveries, against ${BASELINE}`,
      median(rates.ours),
      median(rates.released),
      'a second',
      RATE_NOT_WORSE,
    ),
    ratio(
      'direct: deliveries, against graphile-worker',
      median(rates.ours),
      median(rates.graphile),
      'a second',
    ),
    ratio('direct: median delay, against graphile-worker', median(quiet), median(lows.graphile.flat()), 'ms'),
    {
      name: 'direct: CPU for a report and its delivery',
      value: `service ${service}, PostgreSQL ${postgres} ms`,
    },
    ratio(
      `direct: median delay, against ${BASELINE}`,
      median(quiet),
      median(lows.released.flat()),
      'ms',
      DELAY_NOT_WORSE,
    ),
    ratio(
      'direct: p99 delay while twenty accounts hang, against the quiet median',
      quantile(hanging.delays, 0.99),
      median(quiet),
      'ms',
      ['≤', MOST_P99_RATIO],
    ),
    {
      name: 'direct: resident memory meanwhile',
      value: `${shown(hanging.mb)} MB`,
      target: `≤ ${MOST_MB} MB`,
      holds: hanging.mb <= MOST_MB,
    },
    { name: 'direct: resident memory after the bursts', value: `${shown(busyMb)} MB` },
  ];
}

/** Two hundred accounts whose receivers take 200 ms. */
export async function manyAccounts(lab: Lab): Promise<Figure[]> {
  async function rateAt(stack: Stack): Promise<() => Promise<number>> {
    const customers = await repeated(200, () =>
      stack.customer((_, response) => setTimeout(() => response.writeHead(204).end(), 200)),
    );
    return () => rateOf(subjectOf(stack, customers), DELIVERIES);
  }
  const { ours, released } = await alternating(
    'Deliveries to 200 accounts',
    { warmUp: 1, counted: 3 },
    {
      ours: await rateAt(await lab.stack('all', ENV)),
      released: await rateAt(await lab.releasedStack(ENV)),
    },
  );
  const name = `direct: deliveries to 200 accounts, against ${BASELINE}`;
  return [ratio(name, median(ours), median(released), 'a second', RATE_NOT_WORSE)];
}

export async function distantDatabase(lab: Lab): Promise<Figure[]> {
  async function delaysAt(isReleased: boolean): Promise<() => Promise<number[]>> {
    const stack = await lab.distantStack(ENV, { roundTripMs: 5 }, { isReleased });
    const customer = await stack.customer();
    await rateOf(subjectOf(stack, [customer]), 1_000);
    return () => delaysOf(15, customer);
  }
  const { ours, released } = await alternating(
    'Delay with a distant database',
    { warmUp: 0, counted: 3 },
    {
      ours: await delaysAt(false),
      released: await delaysAt(true),
    },
  );
  const name = `direct: median delay with the database 5 ms away, against ${BASELINE}`;
  return [ratio(name, median(ours.flat()), median(released.flat()), 'ms', DELAY_NOT_WORSE)];
}

/** Measures from the reports of twenty hanging accounts until their first sends have timed out and have workflows. */
async function besideHangingAccounts(
  stack: Stack,
  healthy: Customer,
): Promise<{ delays: number[]; mb: number }> {
  const customers = await repeated(20, () => stack.customer(() => undefined));
  const reported = pMap(customers, ({ account }) => account.reportMany(30, OUTPUT), { concurrency: 1 });
  const sizes: number[] = [];
  const found = await repeated(100, async () => {
    sizes.push(serviceMb(stack));
    return delaysOf(1, healthy);
  });
  await reported;
  return { delays: found.flat(), mb: Math.max(...sizes) };
}
