import type { Stores } from '../../src/db/stores.js';
import type { Stack } from '../../test/support/stack.js';
import { fill, KIND, settle } from '../fill.js';
import type { Lab } from '../lab.js';
import { alternating, type Figure, median, progress, ratio, timed } from '../measure.js';

/** A purge batch passes 1,000 rows that must stay, and the small journal has only ten times as many. */
const ROUNDS = { warmUp: 1, counted: 9 };
const PURGED = 1_000 * (ROUNDS.warmUp + ROUNDS.counted);

/** Each gives its milliseconds. */
type Calls = Record<'a notice' | '/stats' | 'a purge batch', () => Promise<number>>;

async function requireCount(stack: Stack, rows: string, wanted: number): Promise<void> {
  const [{ count }] = (await stack.sql(`SELECT count(*)::integer FROM ${rows}`)) as [{ count: number }];
  if (count !== wanted) throw new Error(`Wanted ${wanted} of ${rows}, found ${count}`);
}

async function callsOn(stack: Stack, { receivers, followUps, journal, purge }: Stores): Promise<Calls> {
  const [receiver] = (await receivers.list('kept0', 'active', { limit: 1, offset: 0 })).items;
  if (!receiver) throw new Error('No receiver was written');
  let [notices, left] = [0, PURGED];
  return {
    async 'a notice'() {
      await stack.sql(
        'UPDATE receiver_health SET has_untold = true, undelivered_told_at = NULL, notice_at = now() WHERE receiver_id = $1',
        [receiver.id],
      );
      const ms = await timed(() => followUps.tell());
      await requireCount(stack, `events WHERE accepted_at > now() - interval '1 day'`, ++notices);
      return ms;
    },
    '/stats': () => timed(() => journal.summary(receiver)),
    async 'a purge batch'() {
      const ms = await timed(() => purge.purgeBatch());
      await requireCount(stack, `events WHERE account_id = 'purged0'`, (left -= 1_000));
      return ms;
    },
  };
}

/**
 * One receiver with `kinds`, whose events are past their retention but kept by deliveries that failed in the last day.
 * Behind them in age are another account's, which the purge removes.
 */
async function journalOf(lab: Lab, events: number): Promise<Calls> {
  progress(`Age: writing ${events} events that must stay`);
  const { stack, stores } = await lab.stores();
  const one = { accounts: 1, receivers: 1, queued: 0 };
  await fill(stack, { ...one, prefix: 'purged', events: PURGED, daysOld: { events: 35, deliveries: 35 } });
  await fill(stack, {
    ...one,
    prefix: 'kept',
    events,
    ending: 'failed',
    daysOld: { events: 40, deliveries: 0 },
  });
  await stack.sql('UPDATE receivers SET kinds = $1', [[KIND]]);
  await settle(stack, stores);
  return callsOn(stack, stores);
}

/** What must not grow with the journal, with 1,000,000 rows that must stay against 10,000. */
export async function journal(lab: Lab): Promise<Figure[]> {
  const [small, large] = [await journalOf(lab, 10_000), await journalOf(lab, 1_000_000)];
  const figures = [];
  for (const call of ['a notice', '/stats', 'a purge batch'] as const) {
    const ms = await alternating(`Age: ${call}`, ROUNDS, { large: large[call], small: small[call] });
    figures.push(
      ratio(
        `${call}, 1,000,000 rows that must stay against 10,000`,
        median(ms.large),
        median(ms.small),
        'ms',
        ['≤', 3],
      ),
    );
  }
  return figures;
}
