import { randomBytes, randomUUID } from 'node:crypto';
import { bodyOf } from '../test/support/api.js';
import { buildRelease, RELEASES } from '../test/upgrade/release.js';
import type { Lab } from './lab.js';
import { alternating, type Figure, ratio, timed } from './measure.js';

const BATCHES = 200;
const BATCH_SIZE = 500;

/** Starts a build on a database of its own, and returns a call that times one batch: a receiver for each of 500 new accounts. */
async function importer(lab: Lab, main?: string): Promise<() => Promise<number>> {
  const stack = await lab.stack();
  await stack.serve('all', {}, main);
  const { url } = await stack.endpoint();
  return () => {
    const receivers = Array.from({ length: BATCH_SIZE }, () => ({
      account_id: `acct-${randomUUID()}`,
      id: randomUUID(),
      url,
      secret: `whsec_${randomBytes(24).toString('base64')}`,
    }));
    return timed(async () => {
      const reply = stack.platform.post('/v1/platform/receivers/import', { receivers });
      const { results } = (await bodyOf(200, reply)) as { results: object[] };
      const skipped = results.find((result) => 'error' in result || 'kept' in result);
      if (skipped) throw new Error(`The import left out a receiver: ${JSON.stringify(skipped)}`);
    });
  };
}

const seconds = (times: number[]): number => times.reduce((sum, ms) => sum + ms) / 1000;

/** How long an import takes, against release 0.3.0. The two take turns, batch by batch. */
export async function importReceivers(lab: Lab): Promise<Figure[]> {
  const { current, released } = await alternating(
    'Import',
    { warmUp: 2, counted: BATCHES },
    { current: await importer(lab), released: await importer(lab, await buildRelease(RELEASES['0.3.0'])) },
  );
  const name = `importing ${(BATCHES * BATCH_SIZE).toLocaleString('en')} receivers, against 0.3.0`;
  return [ratio(name, seconds(current), seconds(released), 's', ['≤', 1.2])];
}
