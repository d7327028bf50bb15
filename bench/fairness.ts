import type { Account, Hook } from '../test/support/account.js';
import { answering, type Stack } from '../test/support/stack.js';
import { delaysOf, type Lab, OUTPUT, until } from './lab.js';
import { type Figure, median, progress, ratio, repeated } from './measure.js';

const HANGING = 2_000;
const BACKLOG = 10_000;
/** Enough to span a whole send timeout, when the hanging sends end and the next ones begin. */
const SAMPLES = 60;

async function count(stack: Stack, where: string): Promise<number> {
  return (await stack.sql(`SELECT FROM deliveries WHERE ${where}`)).length;
}

interface Outage {
  accounts: number;
  /** Of each account. */
  receivers: number;
  /** How many times each delivery fails quickly before it hangs. */
  failures: 0 | 1;
}

/** Makes deliveries hang, and returns what ends that. */
async function hang(stack: Stack, { accounts, receivers, failures }: Outage): Promise<() => Promise<void>> {
  async function connect(account: Account): Promise<Hook> {
    const seen = new Set<unknown>();
    const server = await stack.endpoint((request, response) => {
      const id = request.headers['x-olesa-event-id'];
      if (failures > 0 && !seen.has(id)) answering(500)(request, response);
      seen.add(id);
    });
    return account.connect(server);
  }

  const hooks: Hook[] = [];
  for (const account of await repeated(accounts, () => stack.account())) {
    hooks.push(...(await repeated(receivers, () => connect(account))));
    await account.reportMany(HANGING / accounts / receivers, OUTPUT);
  }
  await until(async () => (await count(stack, `status = 'pending' AND attempts < ${failures}`)) === 0, 1_000);
  // All that are due have either a send hanging or a place in the queue.
  const waiting = `status = 'pending' AND attempts = ${failures} AND NOT queued AND NOT (sending AND lease_until IS NOT NULL)`;
  await until(async () => (await count(stack, waiting)) === 0, 1_000);
  return async () => {
    for (const hook of hooks) await hook.disable();
    await Promise.all(hooks.map(({ server }) => server.close()));
  };
}

/** A healthy account's delay while another's deliveries hang, and its place behind another's backlog. */
export async function fairness(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('all');
  const healthy = await stack.customer();

  progress("Fairness: a new account behind another's backlog");
  const busy = await stack.customer();
  await busy.account.reportMany(BACKLOG, OUTPUT);
  await busy.hook.received(300);
  const overtaken = await repeated(9, async () => {
    const { account, hook } = await stack.customer();
    const before = busy.hook.server.requests.length;
    await delaysOf(1, { account, hook });
    return busy.hook.server.requests.length - before;
  });
  await busy.hook.disable();

  progress('Fairness: quiet');
  await delaysOf(30, healthy);
  const quiet = median(await delaysOf(SAMPLES, healthy));

  async function delayWhile(what: string, outage: Outage): Promise<Figure> {
    progress(`Fairness: ${what}`);
    const end = await hang(stack, outage);
    const delay = median(await delaysOf(SAMPLES, healthy));
    await end();
    return ratio(`median delay while ${what}, against quiet`, delay, quiet, 'ms', ['≤', 2]);
  }

  const worst = Math.max(...overtaken);
  return [
    await delayWhile('2,000 first attempts hang', { accounts: 1, receivers: 10, failures: 0 }),
    await delayWhile('2,000 retries hang', { accounts: 1, receivers: 10, failures: 1 }),
    await delayWhile('2,000 hang in twenty accounts', { accounts: 20, receivers: 1, failures: 0 }),
    {
      name: 'deliveries ahead of a new account, behind 10,000',
      value: `${median(overtaken)}, at worst ${worst}`,
      target: '≤ 100',
      holds: worst <= 100,
    },
  ];
}
