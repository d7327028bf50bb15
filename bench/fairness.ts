import type { Account, Hook } from '../test/support/account.js';
import { answering, type Stack } from '../test/support/stack.js';
import { delaysOf, type Lab, OUTPUT, until } from './lab.js';
import {
  type Figure,
  type Goal,
  median,
  progress,
  quantile,
  ratio,
  repeated,
  shown,
  timed,
} from './measure.js';

const HANGING = 2_000;
const BACKLOG = 10_000;
/** Enough to span a whole send timeout, when the hanging sends end and the next ones begin. */
const SAMPLES = 60;

/** Counts the unfinished deliveries that match `where`. */
async function count(stack: Stack, where: string): Promise<number> {
  return (await stack.sql(`SELECT FROM queue JOIN deliveries ON id = delivery_id WHERE ${where}`)).length;
}

interface Outage {
  accounts: number;
  /** The number of receivers in each account. */
  receivers: number;
  /** How many times each delivery fails quickly before it hangs. */
  failures: 0 | 1;
}

/** Makes deliveries hang, and returns their receivers. */
async function hang(stack: Stack, { accounts, receivers, failures }: Outage): Promise<Hook[]> {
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
  await until(async () => (await count(stack, `attempts < ${failures}`)) === 0, 1_000);
  // Wait until every delivery that is due is either being sent or queued.
  const waiting = `attempts = ${failures} AND state IN ('backoff', 'leased')`;
  await until(async () => (await count(stack, waiting)) === 0, 1_000);
  return hooks;
}

async function disableAll(hooks: Hook[]): Promise<void> {
  for (const hook of hooks) await hook.disable();
  await Promise.all(hooks.map(({ server }) => server.close()));
}

/** Waits for one case's cancellations, so that they do not slow the next case. */
function allCancelled(stack: Stack): Promise<void> {
  return until(async () => (await stack.sql('SELECT FROM owed_cancellations LIMIT 1')).length === 0, 500);
}

/**
 * Milliseconds from a server's restart until it has 16 sends under way at once. The server answers the first 16 sends
 * and keeps later sends waiting, so that they overlap even if this machine starts them slowly.
 */
function timeToFullRate({ server }: Hook): Promise<number> {
  let arrived = 0;
  server.respond = (request, response) => {
    if (++arrived <= 16) answering(204)(request, response);
  };
  server.hangUp();
  return timed(() => until(() => arrived >= 32, 10));
}

/** A healthy account's delay while other accounts' deliveries hang, and its place behind another account's backlog. */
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
  const quiet = await delaysOf(SAMPLES, healthy);

  async function delayWhile(what: string, outage: Outage): Promise<Figure> {
    progress(`Fairness: ${what}`);
    await allCancelled(stack);
    const hooks = await hang(stack, outage);
    const delay = median(await delaysOf(SAMPLES, healthy));
    await disableAll(hooks);
    return ratio(`median delay while ${what}, against quiet`, delay, median(quiet), 'ms', ['≤', 2]);
  }

  async function besideHangingAccounts(): Promise<Figure[]> {
    progress('Fairness: twenty accounts hang');
    await allCancelled(stack);
    const hooks = await hang(stack, { accounts: 20, receivers: 1, failures: 0 });
    const firstSends = await count(stack, `state IN ('leased', 'sending')`);
    await until(async () => (await count(stack, 'is_retry')) >= firstSends, 500);
    const hanging = await delaysOf(SAMPLES, healthy);
    await until(async () => (await count(stack, `state = 'available' AND is_retry`)) > 0, 500);
    const waking = await delaysOf(SAMPLES, healthy);
    const recoveredMs = await timeToFullRate(hooks[0] as Hook);
    await disableAll(hooks);
    const cancelling = await delaysOf(SAMPLES, healthy);
    const against = (name: string, delays: number[], q: number, goal?: Goal): Figure =>
      ratio(`${name}, against quiet`, quantile(delays, q), quantile(quiet, q), 'ms', goal);
    return [
      against('median delay while twenty accounts hang', hanging, 0.5, ['≤', 1.5]),
      against('p90 delay, the same', hanging, 0.9, ['≤', 4]),
      against('median delay while their first retries wake', waking, 0.5),
      against('p90 delay, the same', waking, 0.9),
      against('median delay while their workflows are cancelled', cancelling, 0.5, ['≤', 2]),
      {
        name: 'time for one of those receivers to regain its full rate',
        value: `${shown(recoveredMs)} ms`,
        target: '≤ 5 s',
        holds: recoveredMs <= 5_000,
      },
    ];
  }

  const worst = Math.max(...overtaken);
  return [
    await delayWhile('2,000 first attempts hang', { accounts: 1, receivers: 10, failures: 0 }),
    ...(await besideHangingAccounts()),
    await delayWhile('2,000 retries hang', { accounts: 1, receivers: 10, failures: 1 }),
    {
      name: 'deliveries ahead of a new account, behind 10,000',
      value: `${median(overtaken)}, at worst ${worst}`,
      target: '≤ 100',
      holds: worst <= 100,
    },
  ];
}
