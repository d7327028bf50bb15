import pg from 'pg';
import type { Endpoint } from '../../test/support/account.js';
import type { Stack } from '../../test/support/stack.js';
import { delays, type Lab, until } from '../lab.js';
import { cpuMs, type Figure, type Goal, median, ratio } from '../measure.js';

/** How many deliveries are made under the snapshot before it is measured. */
export const AGE = 100_000;

const WARM_UP = 300;
const DELIVERIES = 1_500;
const SAMPLES = 50;

export interface Sender {
  server: Endpoint;
  report: () => Promise<unknown>;
  reportMany: (count: number) => Promise<unknown>;
}

/** In milliseconds. The CPU is all that PostgreSQL used meanwhile, with the sender's upkeep and autovacuum, for each delivery. */
export interface Cost {
  busyCpu: number;
  quietCpu: number;
  delay: number;
}

/** Runs `work` while another session holds a snapshot, as `pg_dump` does, so that no dead row can be removed. */
export async function underSnapshot<T>(stack: Stack, work: () => Promise<T>): Promise<T> {
  const holder = new pg.Client(stack.env.DATABASE_URL);
  await holder.connect();
  try {
    await holder.query('BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT FROM pg_class LIMIT 1');
    return await work();
  } finally {
    await holder.end();
  }
}

export async function costOf(lab: Lab, { server, report, reportMany }: Sender): Promise<Cost> {
  async function deliver(count: number): Promise<void> {
    server.requests.length = 0;
    await reportMany(count);
    await until(() => server.requests.length >= count, 20);
  }
  const used = (): number => cpuMs(lab.servers.postgres.pid);

  await deliver(WARM_UP);
  const atStart = used();
  const delay = median(await delays(SAMPLES, server, report));
  const afterQuiet = used();
  await deliver(DELIVERIES);
  return { delay, quietCpu: (afterQuiet - atStart) / SAMPLES, busyCpu: (used() - afterQuiet) / DELIVERIES };
}

export function agedAgainstFresh(whose: string, aged: Cost, fresh: Cost, goal?: Goal): Figure[] {
  return [
    ratio(
      `PostgreSQL's CPU for ${whose} delivery under an old snapshot, against fresh`,
      aged.busyCpu,
      fresh.busyCpu,
      'ms',
      goal,
    ),
    ratio('  the same at three deliveries a second', aged.quietCpu, fresh.quietCpu, 'ms'),
    ratio('  median delay, the same', aged.delay, fresh.delay, 'ms', goal),
  ];
}
