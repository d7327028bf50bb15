import { Api, reportFor } from '../test/support/api.js';
import { delays, delaysOf, type Lab, OUTPUT, until } from './lab.js';
import { alternating, cpuMs, type Figure, median, quantile, ratio, shown, timed } from './measure.js';

/** How many in a round, so that the Temporal rounds last about equally long. */
const COUNT = { empty: 400, ours: 300, textbook: 150, graphile: 600 };
const SAMPLES = 50;
const REPORTS = 5_000;

interface Round {
  rate: number;
  /** Milliseconds for each, of the service, PostgreSQL and Temporal. */
  cpu: number[];
}

/** Deliveries a second, delay at low load and reports accepted, against the three baselines. */
export async function speed(lab: Lab): Promise<Figure[]> {
  const [service, textbookApi, graphileStack] = [
    await lab.stack('all'),
    await lab.stack('api'),
    await lab.stack(),
  ];
  const [ours, textbook] = [await service.customer(), await textbookApi.customer()];
  const worker = await lab.baseline('temporal-worker', textbookApi.env);
  const graphileServer = await graphileStack.endpoint();
  const sender = await lab.baseline('graphile-sender', {
    ...graphileStack.env,
    RECEIVER_URL: graphileServer.url,
  });
  const graphile = new Api(() => /http:\S+/.exec(sender.output)?.[0] ?? '', {});

  const pids = [service.service.child.pid ?? 0, lab.servers.postgres.pid, lab.servers.temporal.pid];
  async function round(
    count: number,
    start: (count: number) => unknown,
    finish?: () => Promise<void>,
  ): Promise<Round> {
    const [before, since] = [pids.map(cpuMs), new Date()];
    const ms = await timed(async () => {
      await start(count);
      await (finish ? finish() : lab.completed(count, since));
    });
    return { rate: (count / ms) * 1000, cpu: pids.map((pid, n) => (cpuMs(pid) - (before[n] ?? 0)) / count) };
  }

  const rounds = await alternating(
    'Deliveries a second',
    { warmUp: 2, counted: 3 },
    {
      empty: () => round(COUNT.empty, (count) => worker.child.stdin?.write(`${count}\n`)),
      ours: () => round(COUNT.ours, (count) => ours.account.reportMany(count, OUTPUT)),
      textbook: () => round(COUNT.textbook, (count) => textbook.account.reportMany(count, OUTPUT)),
      graphile: () =>
        round(
          COUNT.graphile,
          (length) =>
            graphile.post('/', { runs: Array.from({ length }, (): unknown => reportFor('a', OUTPUT)) }),
          () => until(() => graphileServer.requests.length >= COUNT.graphile, 5),
        ).finally(() => (graphileServer.requests.length = 0)),
    },
  );
  const rate = (name: keyof typeof rounds): number => median(rounds[name].map((each) => each.rate));
  const cpu = (name: keyof typeof rounds, n: number): string =>
    shown(median(rounds[name].map((each) => each.cpu[n] ?? NaN)));

  const lows = await alternating(
    'Delay at low load',
    { warmUp: 1, counted: 3 },
    {
      ours: () => delaysOf(SAMPLES, ours),
      textbook: () => delaysOf(SAMPLES, textbook),
      graphile: () => delays(SAMPLES / 5, graphileServer, () => graphile.post('/', reportFor('a', OUTPUT))),
    },
  );
  const delay = (name: keyof typeof lows, q: number): number => quantile(lows[name].flat(), q);

  // Delivery goes on meanwhile, as it would in production.
  const { ms } = await alternating(
    'Reports accepted',
    { warmUp: 1, counted: 3 },
    {
      ms: () => timed(() => Promise.all([1, 2].map(() => ours.account.reportMany(REPORTS / 2, OUTPUT)))),
    },
  );

  return [
    ratio('deliveries, against empty workflows', rate('ours'), rate('empty'), 'a second', ['≥', 0.65]),
    ratio('deliveries, against the textbook form', rate('ours'), rate('textbook'), 'a second', ['≥', 1.8]),
    ratio('deliveries, against graphile-worker', rate('ours'), rate('graphile'), 'a second'),
    ratio('report to POST, median, against textbook', delay('ours', 0.5), delay('textbook', 0.5), 'ms', [
      '≤',
      0.4,
    ]),
    ratio('report to POST, p99, against textbook', delay('ours', 0.99), delay('textbook', 0.99), 'ms', [
      '≤',
      0.4,
    ]),
    ratio(
      'report to POST, median, against graphile-worker',
      delay('ours', 0.5),
      delay('graphile', 0.5),
      'ms',
    ),
    ratio('reports accepted, against deliveries', (REPORTS / median(ms)) * 1000, rate('ours'), 'a second', [
      '≥',
      30,
    ]),
    {
      name: 'CPU for a delivery',
      value: `service ${cpu('ours', 0)}, PostgreSQL ${cpu('ours', 1)}, Temporal ${cpu('ours', 2)} ms`,
    },
    { name: "Temporal's CPU for an empty workflow", value: `${cpu('empty', 2)} ms` },
  ];
}
