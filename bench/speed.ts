import { Api, reportFor } from '../test/support/api.js';
import { delays, delaysOf, type Lab, OUTPUT, until } from './lab.js';
import { alternating, cpuMs, type Figure, median, quantile, ratio, shown, timed } from './measure.js';

const DELIVERIES = 400;
const SAMPLES = 50;
const REPORTS = 5_000;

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
  async function round(work: (since: Date) => Promise<unknown>): Promise<{ rate: number; cpu: number[] }> {
    const before = pids.map(cpuMs);
    const ms = await timed(() => work(new Date()));
    return {
      rate: (DELIVERIES / ms) * 1000,
      cpu: pids.map((pid, n) => (cpuMs(pid) - (before[n] ?? 0)) / DELIVERIES),
    };
  }

  const rounds = await alternating(
    'Deliveries a second',
    { warmUp: 2, counted: 5 },
    {
      empty: () =>
        round((since) => (worker.child.stdin?.write(`${DELIVERIES}\n`), lab.completed(DELIVERIES, since))),
      ours: () =>
        round((since) =>
          ours.account.reportMany(DELIVERIES, OUTPUT).then(() => lab.completed(DELIVERIES, since)),
        ),
      textbook: () =>
        round((since) =>
          textbook.account.reportMany(DELIVERIES, OUTPUT).then(() => lab.completed(DELIVERIES, since)),
        ),
      graphile: () =>
        round(async () => {
          graphileServer.requests.length = 0;
          await graphile.post('/', {
            runs: Array.from({ length: DELIVERIES }, () => reportFor('a', OUTPUT)),
          });
          await until(() => graphileServer.requests.length >= DELIVERIES, 5);
        }),
    },
  );
  const rate = (name: keyof typeof rounds): number => median(rounds[name].map((each) => each.rate));
  const cpu = (name: keyof typeof rounds, n: number): string =>
    shown(median(rounds[name].map((each) => each.cpu[n] ?? NaN)));

  const lows = await alternating(
    'Delay at low load',
    { warmUp: 1, counted: 4 },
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
    ratio('deliveries, against empty workflows', rate('ours'), rate('empty'), 'a second', ['≥', 0.6]),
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
