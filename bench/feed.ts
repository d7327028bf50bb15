import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { Stores } from '../src/db/stores.js';
import type { Cursor } from '../src/domain/cursor.js';
import type { Account } from '../test/support/account.js';
import { bodyOf } from '../test/support/api.js';
import type { Stack } from '../test/support/stack.js';
import { fill, settle } from './fill.js';
import { delaysOf, type Lab, OUTPUT, serviceMb } from './lab.js';
import { alternating, type Figure, median, progress, ratio, repeated, timed } from './measure.js';
import { flat } from './size.js';

const DELIVERIES = 200;

function readerDelays(count: number, account: Account): Promise<number[]> {
  return repeated(count, async () => {
    const poll = bodyOf(200, account.api.get('/v1/events?after=now&wait=25'));
    await setTimeout(300);
    return timed(() => Promise.all([poll, account.report(OUTPUT)]));
  });
}

/** Deliveries a second, while each of these accounts has twenty readers waiting. */
async function rateBeside(stack: Stack, waiting: Account[]): Promise<number> {
  const hangUp = new AbortController();
  const polls = waiting.flatMap(({ key }) =>
    Array.from({ length: 20 }, () =>
      fetch(`${stack.service.url}/v1/events?after=now&wait=25`, {
        headers: { Authorization: `Bearer ${key}` },
        signal: hangUp.signal,
      }),
    ),
  );
  const ended = Promise.allSettled(polls);
  const { account, hook } = await stack.customer();
  await setTimeout(4_000);
  const ms = await timed(() => account.reportMany(DELIVERIES, OUTPUT).then(() => hook.received(DELIVERIES)));
  hangUp.abort();
  if ((await ended).some(({ status }) => status === 'fulfilled')) throw new Error('A reader did not wait');
  return (DELIVERIES / ms) * 1000;
}

async function readers(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('all');
  const [customer, reader, waiting] = [
    await stack.customer(),
    await stack.account(),
    await repeated(50, () => stack.account()),
  ];
  const rates = await alternating(
    'Feed: deliveries beside readers',
    { warmUp: 1, counted: 3 },
    { beside: () => rateBeside(stack, waiting), alone: () => rateBeside(stack, []) },
  );
  progress('Feed: delay');
  const [read, posted] = [await readerDelays(30, reader), await delaysOf(30, customer)];
  await stack.service.stop();
  return [
    ratio('report to a waiting reader, median, against a POST', median(read), median(posted), 'ms', ['≤', 1]),
    ratio(
      'deliveries beside 1,000 waiting readers, against none',
      median(rates.beside),
      median(rates.alone),
      'a second',
      ['≥', 0.8],
    ),
  ];
}

type Pages = Record<'feed' | 'journal', () => Promise<unknown>>;

/** Reads pages of one account's events and their deliveries, starting after the first `skipped` events. */
async function pagesOf(lab: Lab, events: number, skipped: number): Promise<Pages> {
  progress(`Feed: writing ${events} events`);
  const { stack, stores } = await lab.stores();
  await fill(stack, { prefix: 'a', accounts: 1, receivers: 1, events, queued: 0 });
  const { feed, journal, receivers }: Stores = stores;
  await settle(stack);
  const [after] = (await stack.sql(
    'SELECT position AS place, tag AS id FROM feed WHERE account_id = $1 AND position = $2',
    ['a0', skipped],
  )) as Cursor[];
  const [receiver] = (await receivers.list('a0', 'active', { limit: 1, offset: 0 })).items;
  if (!receiver) throw new Error('No receiver was written');
  const cursor = (await journal.list(receiver, {}, { limit: 1, offset: skipped })).next ?? undefined;
  return {
    feed: () => feed.read('a0', { from: after, limit: 50 }),
    journal: () => journal.list(receiver, {}, { limit: 50, offset: 0, cursor }),
  };
}

async function importing(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('api');
  const url = `https://127.0.0.1:${(await stack.endpoint()).port}/`;
  async function importMany(count: number): Promise<{ ms: number; mb: number }> {
    progress(`Import: ${count} receivers`);
    const item = (): object => ({
      account_id: randomUUID(),
      id: randomUUID(),
      url,
      secret: `whsec_${randomUUID()}`,
    });
    const ms = await timed(() =>
      repeated(count / 500, async () => {
        const request = { receivers: Array.from({ length: 500 }, item) };
        const reply = await stack.platform.post('/v1/platform/receivers/import', request);
        if (reply.status !== 200 || JSON.stringify(reply.body).includes('"error"'))
          throw new Error('An import failed');
      }),
    );
    return { ms, mb: serviceMb(stack) };
  }
  await importMany(2_000);
  const [small, large] = [await importMany(10_000), await importMany(100_000)];
  return [
    // 0.3.0 measured 11.
    ratio('importing 100,000 receivers against 10,000', large.ms, small.ms, 'ms', ['≤', 14]),
    ratio('memory, the same', large.mb, small.mb, 'MB', ['≤', 1.2]),
  ];
}

/** The feed, cursors and the import. */
export async function feed(lab: Lab): Promise<Figure[]> {
  const figures = [...(await readers(lab)), ...(await importing(lab))];
  const subjects = [await pagesOf(lab, 1_000_000, 999_900), await pagesOf(lab, 100_000, 1)] as const;
  for (const list of ['feed', 'journal'] as const) {
    const measure = async (pages: Pages): Promise<number> =>
      median(await repeated(100, () => timed(pages[list])));
    figures.push(
      await flat(`a ${list} page at the end of 1,000,000 against the start of 100,000`, measure, subjects),
    );
  }
  return figures;
}
