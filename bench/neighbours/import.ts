import { randomBytes, randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { Account } from '../../test/support/account.js';
import { bodyOf, reportFor } from '../../test/support/api.js';
import type { Env } from '../../test/support/process.js';
import type { Stack } from '../../test/support/stack.js';
import { type Lab, OUTPUT } from '../lab.js';
import { type Figure, progress, quantile, ratio, timed } from '../measure.js';
import { ROUND_TRIP_MS, warmCustomer } from './setting.js';

const ACCOUNTS = 150;
const SAMPLES = 200;
const REPORT_EVERY_MS = 50;

interface Sample {
  ms: number;
  isAccepted: boolean;
}

/** Returns a call that imports one receiver for each account, with new secrets each time so that all are overwritten. */
function importer(stack: Stack, accountIds: string[], url: string): () => Promise<void> {
  const items = accountIds.map((account_id) => ({ account_id, id: randomUUID(), url }));
  return async () => {
    const secret = `whsec_${randomBytes(24).toString('base64')}`;
    const receivers = items.map((item) => ({ ...item, secret }));
    const reply = stack.platform.post('/v1/platform/receivers/import', { receivers, overwrite: true });
    const { results } = (await bodyOf(200, reply)) as { results: object[] };
    const skipped = results.find((result) => 'error' in result || 'kept' in result);
    if (skipped) throw new Error(`The import left out a receiver: ${JSON.stringify(skipped)}`);
  };
}

/**
 * Reports runs of both accounts for as long as some work lasts, and returns the bystander's samples. The neighbour's
 * reports wait for its account's lock. Reports are sent at fixed times, so that a stall does not reduce the number of samples.
 */
async function reportDuring(
  stack: Stack,
  { bystander, neighbour }: Record<'bystander' | 'neighbour', Account>,
  work: () => Promise<unknown>,
): Promise<Sample[]> {
  async function report({ id }: Account): Promise<Sample> {
    const start = performance.now();
    const reply = await stack.platform
      .post('/v1/platform/runs', reportFor(id, OUTPUT))
      .catch(() => undefined);
    return { ms: performance.now() - start, isAccepted: reply?.status === 202 };
  }

  const pairs: Promise<[Sample, Sample]>[] = [];
  const clock = setInterval(() => {
    pairs.push(Promise.all([report(neighbour), report(bystander)]));
  }, REPORT_EVERY_MS);
  await work().finally(() => clearInterval(clock));
  return (await Promise.all(pairs)).map(([, sample]) => sample);
}

/** A bystander's time to be accepted while an import overwrites 150 accounts, and one of those accounts calls DELETE. */
export async function importing(lab: Lab, env: Env): Promise<Figure[]> {
  const stack = await lab.distantStack(env, { roundTripMs: ROUND_TRIP_MS });
  const { account: bystander } = await warmCustomer(stack);
  const [neighbour, server] = [await stack.account(), await stack.endpoint()];
  // A platform holds an account while it imports that account.
  await bodyOf(201, stack.platform.post('/v1/platform/holds', { reason: 'bench', account_id: neighbour.id }));
  const others = Array.from({ length: ACCOUNTS - 1 }, (_, n) => `imported-${n}`);
  const importAll = importer(stack, [neighbour.id, ...others], server.url);
  await importAll();
  const importMs = await timed(importAll);

  progress('Neighbours: quiet');
  const accounts = { bystander, neighbour };
  const quiet = await reportDuring(stack, accounts, () => setTimeout(SAMPLES * REPORT_EVERY_MS));
  if (quiet.some(({ isAccepted }) => !isAccepted)) throw new Error('A report was refused with no import');

  progress('Neighbours: during an import and a DELETE');
  const during: Sample[] = [];
  while (during.length < SAMPLES) {
    const { path } = await neighbour.connect(await stack.endpoint());
    // A third of the way in, the import has its locks and most of its work ahead. The DELETE itself may be refused.
    const deleteSoon = (): Promise<unknown> =>
      setTimeout(importMs / 3).then(() => neighbour.api.delete(path));
    during.push(...(await reportDuring(stack, accounts, () => Promise.all([importAll(), deleteSoon()]))));
    await bodyOf(204, neighbour.api.delete(path));
  }

  const p99 = (samples: Sample[]): number =>
    quantile(
      samples.map(({ ms }) => ms),
      0.99,
    );
  const refused = during.filter(({ isAccepted }) => !isAccepted).length;
  const name = 'p99 time to be accepted during an import and a DELETE, against quiet';
  return [
    ratio(name, p99(during), p99(quiet), 'ms', ['≤', 3]),
    {
      name: 'reports refused meanwhile',
      value: `${refused} of ${during.length}`,
      target: 'none',
      holds: refused === 0,
    },
  ];
}
