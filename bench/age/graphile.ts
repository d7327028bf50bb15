import { Api, reportFor } from '../../test/support/api.js';
import type { Stack } from '../../test/support/stack.js';
import { type Lab, OUTPUT } from '../lab.js';
import { type Figure, progress } from '../measure.js';
import { AGE, agedAgainstFresh, type Cost, costOf, underSnapshot } from './held-snapshot.js';

const AT_ONCE = 5_000;

const report = (): unknown => reportFor('a', OUTPUT);

/** Adds, locks and deletes jobs as its workers do, but in batches: one by one, each would pass the dead rows of all before it. */
async function age(stack: Stack): Promise<void> {
  for (let done = 0; done < AGE; done += AT_ONCE) {
    await stack.sql(
      `SELECT FROM graphile_worker.add_jobs(ARRAY(
         SELECT ('send', $1::json, NULL, NULL, NULL, NULL, NULL, NULL)::graphile_worker.job_spec FROM generate_series(1, $2)
       ))`,
      [report(), AT_ONCE],
    );
    await stack.sql(`
      UPDATE graphile_worker._private_jobs SET attempts = attempts + 1, locked_by = 'ageing', locked_at = now();
      DELETE FROM graphile_worker._private_jobs`);
  }
}

/** graphile-worker on a new database, and on the same after 100,000 jobs under a held snapshot. */
export async function graphile(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack();
  const server = await stack.endpoint();
  async function cost(): Promise<Cost> {
    const sender = await lab.baseline('graphile-sender', { ...stack.env, RECEIVER_URL: server.url });
    const api = new Api(() => /http:\S+/.exec(sender.output)?.[0] ?? '', {});
    return costOf(lab, {
      server,
      report: () => api.post('/', report()),
      reportMany: (length) => api.post('/', { runs: Array.from({ length }, report) }),
    }).finally(() => sender.stop());
  }

  progress('Age: graphile-worker, fresh');
  const fresh = await cost();
  progress('Age: graphile-worker, under a snapshot');
  const aged = await underSnapshot(stack, () => age(stack).then(cost));
  return agedAgainstFresh("graphile-worker's", aged, fresh);
}
