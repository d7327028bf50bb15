import { type Claiming, claimMs, followQueue } from './claims.js';
import { fill } from './fill.js';
import type { Lab } from './lab.js';
import { alternating, type Figure, median, progress, ratio, repeated, timed } from './measure.js';

const SAMPLES = 100;
const ROUNDS = { warmUp: 1, counted: 3 };

async function firstPageMs({ stores: { journal, receivers } }: Claiming): Promise<number> {
  const [receiver] = (await receivers.list('a0', 'active', { limit: 1, offset: 0 })).items;
  if (!receiver) throw new Error('No receiver was written');
  return median(
    await repeated(SAMPLES, () => timed(() => journal.list(receiver, {}, { limit: 50, offset: 0 }))),
  );
}

/** Takes the same measurement on a large and a small subject. The large one may take at most `most` times as long. */
export async function flat<Subject>(
  name: string,
  measure: (subject: Subject) => Promise<number>,
  [large, small]: readonly [Subject, Subject],
  most = 1.5,
): Promise<Figure> {
  const ms = await alternating(name, ROUNDS, { large: () => measure(large), small: () => measure(small) });
  return ratio(name, median(ms.large), median(ms.small), 'ms', ['≤', most]);
}

/** Checks that the journal page and the claim stay fast with many deliveries, and the claim with many accounts. */
export async function size(lab: Lab): Promise<Figure[]> {
  async function storesWith(
    accounts: number,
    receivers: number,
    events: number,
    queued: number,
  ): Promise<Claiming> {
    progress(`Size: writing ${accounts * receivers * events} deliveries`);
    const { stack, ...claiming } = await lab.stores();
    await fill(stack, { prefix: 'a', accounts, receivers, events, queued });
    await followQueue(claiming);
    return claiming;
  }

  const byRows = [await storesWith(20, 5, 10_000, 1_000), await storesWith(20, 5, 1_000, 100)] as const;
  const byAccounts = [await storesWith(10_000, 1, 10, 10), await storesWith(100, 1, 10, 10)] as const;
  return [
    await flat('first journal page, 1,000,000 rows against 100,000', firstPageMs, byRows),
    await flat('one claim of 16, 1,000,000 rows against 100,000', claimMs, byRows),
    await flat('one claim of 16, 10,000 accounts with work against 100', claimMs, byAccounts),
  ];
}
