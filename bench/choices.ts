import { randomUUID } from 'node:crypto';
import pMap from 'p-map';
import { Account } from '../test/support/account.js';
import { bodyOf } from '../test/support/api.js';
import { answering, type Stack } from '../test/support/stack.js';
import { WAYS } from './accepting.js';
import { rateOf, subjectOf } from './callers.js';
import { settle } from './fill.js';
import { BASELINE, delaysOf, type Lab, OUTPUT, until } from './lab.js';
import { alternating, type Figure, type Goal, median, progress, ratio, timed } from './measure.js';

const RECEIVERS = 20;
const DELIVERIES = 1_500;
const STUCK = 1_000;
const BEHIND = 100;
const ROUNDS = { warmUp: 1, counted: 5 };
const DIRECT = { OLESA_FIRST_ATTEMPT: 'direct' };

/** Twenty values for filters to look at. */
const METADATA = Object.fromEntries(Array.from({ length: 20 }, (_, n) => [`field${n}`, String(1_000 + n)]));

/** A condition on each value. Every condition holds, and no two receivers share one. */
function filterOf(receiver: number): object {
  const conditions = Object.entries(METADATA).map(([name, value], n) => {
    const other = `other-${receiver}`;
    const forms = [{ $in: [other, value] }, { $ne: other }, { $gt: receiver }, { $lte: 2_000 + receiver }];
    return [`data.metadata.${name}`, forms[n % forms.length]] as const;
  });
  return Object.fromEntries(conditions);
}

/** Its result is about as large as the event, so that both receivers are sent the same amount. */
const TEMPLATE = {
  title: '{{data.kind}}: {{data.status}}',
  text: '{{data.output|3000}}',
  fields: [{ run: '{{data.run_id}}' }, { cost: '{{data.cost}}' }, { at: '{{created_at}}' }],
};

/** An account with a receiver for each of `choices`. They are paused, so that sending does not slow the accepting. */
async function pausedAccount(stack: Stack, choices: object[]): Promise<Account> {
  const account = await stack.account();
  for (const fields of choices) {
    const hook = await account.connect(await stack.endpoint(), fields);
    await bodyOf(200, account.api.post(`${hook.path}/pause`));
  }
  const { deliveries } = (await account.report({ webhook_metadata: METADATA })) as { deliveries: number };
  if (deliveries !== choices.length) throw new Error('A filter does not hold');
  return account;
}

interface Comparison {
  name: string;
  accounts: [Account, Account];
  fields: object;
  /** Each round reports this share of the usual number of runs. */
  share: number;
  goal: Goal;
}

async function acceptingRates({ name, accounts, fields, share, goal }: Comparison): Promise<Figure[]> {
  const figures = [];
  for (const [way, { count, report }] of Object.entries(WAYS)) {
    const rate = (account: Account) => async () =>
      ((count * share) / (await timed(() => report(account, count * share, fields)))) * 1000;
    const label = `reports accepted ${way}, ${name}`;
    const { top, bottom } = await alternating(label, ROUNDS, {
      top: rate(accounts[0]),
      bottom: rate(accounts[1]),
    });
    figures.push(ratio(label, median(top), median(bottom), 'a second', goal));
  }
  return figures;
}

async function filters(lab: Lab): Promise<Figure[]> {
  const [stack, released] = [await lab.stack('all'), await lab.releasedStack()];
  const unfiltered = await acceptingRates({
    name: `with no filter, against ${BASELINE}`,
    accounts: [await pausedAccount(stack, [{}]), await pausedAccount(released, [{}])],
    fields: OUTPUT,
    share: 0.8,
    goal: ['≥', 0.9],
  });
  await released.service.stop();

  const choices = Array.from({ length: RECEIVERS }, (_, n) => ({ filter: filterOf(n) }));
  const filtered = await acceptingRates({
    name: `for ${RECEIVERS} receivers of 20 conditions against none`,
    accounts: [
      await pausedAccount(stack, choices),
      await pausedAccount(
        stack,
        choices.map(() => ({})),
      ),
    ],
    fields: { ...OUTPUT, webhook_metadata: METADATA },
    share: 0.2,
    goal: ['≥', 0.7],
  });
  await stack.service.stop();
  return [...unfiltered, ...filtered];
}

async function templates(lab: Lab): Promise<Figure> {
  const stack = await lab.stack('all', DIRECT);
  const [plain, account] = [await stack.customer(), await stack.account()];
  const hook = await account.connect(await stack.endpoint(), { template: TEMPLATE });
  const { templated, none } = await alternating(
    'Templates',
    { ...ROUNDS, counted: 3 },
    {
      templated: () => rateOf(subjectOf(stack, [{ account, hook }]), DELIVERIES),
      none: () => rateOf(subjectOf(stack, [plain]), DELIVERIES),
    },
  );
  if (!hook.server.requests[0]?.body.includes('"title":')) throw new Error('The template was not applied');
  await stack.service.stop();
  return ratio(
    'direct: deliveries with a template, against none',
    median(templated),
    median(none),
    'a second',
    ['≥', 0.8],
  );
}

/** Gives each of many accounts an ordered receiver whose first event has failed once. Returns their count of requests. */
async function addStuck(stack: Stack): Promise<() => number> {
  const failing = await stack.endpoint(answering(500));
  const platform = stack.platformToken;
  const accounts = Array.from({ length: STUCK }, () => {
    const id = randomUUID();
    return new Account(id, platform, stack.as(platform, { 'X-Olesa-Account-Id': id }), stack.platform);
  });
  const forEach = (work: (account: Account) => Promise<unknown>): Promise<unknown> =>
    pMap(accounts, work, { concurrency: 4 });

  progress('Ordered: failing the first events');
  await forEach((account) => account.connect(failing, { ordered: true }).then(() => account.report()));
  await until(() => failing.requests.length >= STUCK, 100);
  progress('Ordered: reporting the events behind them');
  await forEach((account) => account.reportMany(BEHIND));
  await until(async () => (await stack.sql('SELECT FROM queue WHERE has_workflow')).length >= STUCK, 500);
  return () => failing.requests.length;
}

/** It runs in `direct` mode, where a workflow's own delay cannot hide a slower dispatcher. */
async function ordering(lab: Lab): Promise<Figure> {
  const env = { ...DIRECT, OLESA_RETRY_INITIAL_MS: '3600000' };
  const [crowded, empty] = [await lab.stack('all', env), await lab.stack('all', env)];
  const stuckRequests = await addStuck(crowded);
  const customers = [await crowded.customer(), await empty.customer()] as const;
  // Without this, only the crowded service's code would be warm.
  await rateOf(subjectOf(crowded, [customers[0]]), DELIVERIES);
  await rateOf(subjectOf(empty, [customers[1]]), DELIVERIES);
  for (const stack of [crowded, empty]) await settle(stack);

  const { beside, quiet } = await alternating('Ordered', ROUNDS, {
    beside: () => delaysOf(8, customers[0]),
    quiet: () => delaysOf(8, customers[1]),
  });
  if (stuckRequests() !== STUCK) throw new Error('An ordered receiver was sent more than its first event');
  const name = `direct: median delay beside ${STUCK.toLocaleString('en')} stuck ordered receivers, against quiet`;
  return ratio(name, median(beside.flat()), median(quiet.flat()), 'ms', ['≤', 1.2]);
}

/** What filters, templates and ordered delivery cost. */
export const CHOICES = {
  'choices-filters': filters,
  'choices-templates': async (lab: Lab): Promise<Figure[]> => [await templates(lab)],
  'choices-ordering': async (lab: Lab): Promise<Figure[]> => [await ordering(lab)],
};
