import pMap from 'p-map';
import type { Stack } from '../test/support/stack.js';
import { buildRelease, RELEASES } from '../test/upgrade/release.js';
import { delaysOf, type Lab, OUTPUT, serviceMb, until } from './lab.js';
import {
  alternating,
  cpuMs,
  type Figure,
  median,
  quantile,
  ratio,
  repeated,
  shown,
  timed,
} from './measure.js';

type Customer = Awaited<ReturnType<Stack['customer']>>;

const CALLERS = 32;
const COUNT = { direct: 3_000, released: 300 };
const SEND_TIMEOUT_MS = 5_000;

/** Deliveries a second, counted at the receiver, while the reports come one by one. */
export async function rateOf({ account, hook: { server } }: Customer, count: number): Promise<number> {
  server.requests.length = 0;
  server.respond = (_, response) => response.writeHead(204).end();
  const ms = await timed(async () => {
    await pMap(Array.from({ length: count }), () => account.report(OUTPUT), { concurrency: CALLERS });
    await until(() => server.requests.length >= count, 5);
  });
  return (count / ms) * 1000;
}

/** `OLESA_FIRST_ATTEMPT=direct`, against the default mode of 0.2.0. */
export async function direct(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('all', {
    OLESA_FIRST_ATTEMPT: 'direct',
    OLESA_SEND_TIMEOUT_MS: String(SEND_TIMEOUT_MS),
  });
  const old = await lab.stack();
  await old.serve('all', {}, await buildRelease(RELEASES['0.2.0']));
  const [ours, released] = [await stack.customer(), await old.customer()];

  const pids = [stack.service.child.pid ?? 0, lab.servers.postgres.pid];
  const cpu: number[][] = [];
  const rates = await alternating(
    'Deliveries a second',
    { warmUp: 2, counted: 3 },
    {
      async ours() {
        const before = pids.map(cpuMs);
        const rate = await rateOf(ours, COUNT.direct);
        cpu.push(pids.map((pid, n) => (cpuMs(pid) - (before[n] ?? 0)) / COUNT.direct));
        return rate;
      },
      released: () => rateOf(released, COUNT.released),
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
    },
  );
  await old.service.stop();
  const quiet = lows.ours.flat();
  const crowd = await besideHangingCrowd(stack, ours);

  return [
    ratio('direct: deliveries, against 0.2.0', median(rates.ours), median(rates.released), 'a second', [
      '≥',
      8,
    ]),
    {
      name: 'direct: CPU for a report and its delivery',
      value: `service ${service}, PostgreSQL ${postgres} ms`,
    },
    ratio('direct: median delay, against 0.2.0', median(quiet), median(lows.released.flat()), 'ms', [
      '≤',
      0.35,
    ]),
    ratio(
      'direct: p99 while twenty accounts hang and time out',
      quantile(crowd.delays, 0.99),
      quantile(quiet, 0.99),
      'ms',
      ['≤', 5],
    ),
    {
      name: 'direct: resident memory meanwhile',
      value: `${shown(crowd.mb)} MB`,
      target: '≤ 250 MB',
      holds: crowd.mb <= 250,
    },
    { name: 'direct: resident memory after the bursts', value: `${shown(busyMb)} MB` },
  ];
}

/** From the crowd's reports until its first sends have timed out and their workflows have been started. */
async function besideHangingCrowd(
  stack: Stack,
  healthy: Customer,
): Promise<{ delays: number[]; mb: number }> {
  const crowd = await repeated(20, () => stack.customer(() => undefined));
  const reported = pMap(crowd, ({ account }) => account.reportMany(30, OUTPUT), { concurrency: 1 });
  const sizes: number[] = [];
  const delays = await repeated(100, async () => {
    sizes.push(serviceMb(stack));
    return delaysOf(1, healthy);
  });
  await reported;
  return { delays: delays.flat(), mb: Math.max(...sizes) };
}
