import { reportSchema } from '../src/domain/report.js';
import { reportFor } from '../test/support/api.js';
import { fill } from './fill.js';
import type { Lab } from './lab.js';
import { type Figure, progress, ratio, repeated, timed } from './measure.js';

const FLUSH_MS = 50;
const CALLERS = 12;
const CALLS = 20;

/** Calls a second, from several callers at once. */
async function rateOf(call: () => Promise<unknown>, callers: number): Promise<number> {
  const ms = await timed(() => Promise.all(Array.from({ length: callers }, () => repeated(CALLS, call))));
  return ((callers * CALLS) / ms) * 1000;
}

/** Slows every flush to disk. Work that holds a common lock during its flush then gains nothing from more callers. */
export async function commits(lab: Lab): Promise<Figure[]> {
  progress('Commits: slowing the disk');
  const { stack, stores } = await lab.stores(`-c commit_delay=${FLUSH_MS * 1000} -c commit_siblings=0`);
  await fill(stack, { prefix: 'a', accounts: CALLERS * CALLS, receivers: 1, events: 1, queued: 1 });
  const retries = await stack.sql(
    `UPDATE queue SET state = 'backoff', is_retry = true RETURNING delivery_id AS id`,
  );

  const report = (): Promise<unknown> => stores.reports.acceptOne(reportSchema.parse(reportFor('a0')));
  async function takeLease(): Promise<void> {
    const result = await stores.leases.take((retries.pop() as { id: string }).id);
    if (result !== 'granted') throw new Error('A retry got no lease');
  }

  const leases = await rateOf(takeLease, CALLERS);
  const [alone, together] = [await rateOf(report, 1), await rateOf(report, CALLERS)];
  if (alone > 1000 / FLUSH_MS) throw new Error('The commits were not slowed');
  return [
    ratio('reports from twelve callers, against one, on a slow disk', together, alone, 'a second', ['≥', 3]),
    ratio("leases for retries, against that one caller's commits", leases, alone, 'a second', ['≥', 3]),
  ];
}
