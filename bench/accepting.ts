import pMap from 'p-map';
import type { Account } from '../test/support/account.js';
import { buildRelease, RELEASES } from '../test/upgrade/release.js';
import { type Lab, OUTPUT } from './lab.js';
import { alternating, type Figure, median, ratio, timed } from './measure.js';

const WAYS = {
  'in batches': {
    count: 5_000,
    report: (account: Account, count: number) =>
      Promise.all([1, 2].map(() => account.reportMany(count / 2, OUTPUT))),
  },
  'one by one': {
    count: 1_500,
    report: (account: Account, length: number) =>
      pMap(Array.from({ length }), () => account.report(OUTPUT), { concurrency: 32 }),
  },
};

/** Reports accepted a second, against the last release. The receivers are paused, so that neither's sending slows the other. */
export async function accepting(lab: Lab): Promise<Figure[]> {
  async function pausedAccount(main?: string): Promise<Account> {
    const stack = await lab.stack();
    await stack.serve('all', {}, main);
    const { account, hook } = await stack.customer();
    await account.api.post(`${hook.path}/pause`);
    return account;
  }
  const [ours, released] = [
    await pausedAccount(),
    await pausedAccount(await buildRelease(RELEASES['0.2.0'])),
  ];

  const figures = [];
  for (const [way, { count, report }] of Object.entries(WAYS)) {
    const rate = (account: Account) => async () =>
      (count / (await timed(() => report(account, count)))) * 1000;
    const rates = await alternating(
      `Reports ${way}`,
      { warmUp: 2, counted: 5 },
      { ours: rate(ours), released: rate(released) },
    );
    figures.push(
      ratio(
        `reports accepted ${way}, against 0.2.0`,
        median(rates.ours),
        median(rates.released),
        'a second',
        ['≥', 0.8],
      ),
    );
  }
  return figures;
}
