import pMap from 'p-map';
import type { Account } from '../test/support/account.js';
import { bodyOf } from '../test/support/api.js';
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

/** Reports accepted a second, against the last release, and with 200 declared types. The receivers are paused, so that neither's sending slows the other. */
export async function accepting(lab: Lab): Promise<Figure[]> {
  async function pausedAccount(main?: string, types = 0): Promise<Account> {
    const stack = await lab.stack();
    await stack.serve('all', {}, main);
    const declaration = { description: { en: 'A type', ru: 'Тип' }, example: OUTPUT };
    for (let n = 0; n < types; n++)
      await bodyOf(200, stack.platform.call('PUT', `/v1/platform/event-types/type.n${n}`, declaration));
    const { account, hook } = await stack.customer();
    await account.api.post(`${hook.path}/pause`);
    return account;
  }
  const [ours, typed, released] = [
    await pausedAccount(),
    await pausedAccount(undefined, 200),
    await pausedAccount(await buildRelease(RELEASES['0.2.0'])),
  ];

  const figures = [];
  for (const [way, { count, report }] of Object.entries(WAYS)) {
    const rate = (account: Account) => async () =>
      (count / (await timed(() => report(account, count)))) * 1000;
    const rates = await alternating(
      `Reports ${way}`,
      { warmUp: 2, counted: 5 },
      { ours: rate(ours), typed: rate(typed), released: rate(released) },
    );
    figures.push(
      ratio(
        `reports accepted ${way}, against 0.2.0`,
        median(rates.ours),
        median(rates.released),
        'a second',
        ['≥', 0.8],
      ),
      ratio(
        `reports accepted ${way}, with 200 types against none`,
        median(rates.typed),
        median(rates.ours),
        'a second',
        ['≥', 0.8],
      ),
    );
  }
  return figures;
}
