import { type Lab, OUTPUT, until } from './lab.js';
import { alternating, type Figure, median, progress, ratio, residentMb, timed } from './measure.js';

const DELIVERIES = 240;

interface Sample {
  rate: number;
  mb: number;
}

/** Starts a service with a backlog. The service is frozen between its rounds, so that two services can take turns. */
async function serviceWith(lab: Lab, backlog: number): Promise<() => Promise<Sample>> {
  progress(`Backlog: accepting ${backlog}`);
  const stack = await lab.stack('all');
  const { account, hook } = await stack.customer();
  await account.reportMany(backlog, OUTPUT);
  const { child } = stack.service;
  const { requests } = hook.server;
  const deliver = (count: number): Promise<void> => {
    requests.length = 0;
    return until(() => requests.length >= count, 5);
  };
  child.kill('SIGSTOP');

  return async () => {
    child.kill('SIGCONT');
    await deliver(DELIVERIES / 4);
    const ms = await timed(() => deliver(DELIVERIES));
    child.kill('SIGSTOP');
    return { rate: (DELIVERIES / ms) * 1000, mb: residentMb(child.pid ?? 0) };
  };
}

/** The delivery rate and the service's memory with a backlog of 100,000 against 10,000. */
export async function backlog(lab: Lab): Promise<Figure[]> {
  const { large, small } = await alternating(
    'Backlog',
    { warmUp: 1, counted: 3 },
    {
      large: await serviceWith(lab, 100_000),
      small: await serviceWith(lab, 10_000),
    },
  );
  const [rates, mbs] = [(each: Sample) => each.rate, (each: Sample) => each.mb];
  const most = Math.max(...[...large, ...small].map(mbs));
  return [
    ratio(
      'deliveries, backlog of 100,000 against 10,000',
      median(large.map(rates)),
      median(small.map(rates)),
      'a second',
      ['≥', 0.8],
    ),
    ratio('memory, backlog of 100,000 against 10,000', median(large.map(mbs)), median(small.map(mbs)), 'MB', [
      '≤',
      1.2,
    ]),
    {
      name: 'peak resident memory in those rounds',
      value: `${most.toFixed(0)} MB`,
      target: '< 512 MB',
      holds: most < 512,
    },
  ];
}
