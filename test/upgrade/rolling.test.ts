import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type Service, Stack } from '../support/stack.js';
import { eventIn, isSignedWith } from '../support/verify.js';
import { type Customer, Customers } from './customers.js';
import { buildRelease, RELEASES } from './release.js';

type Process = `${'old' | 'new'} ${'all' | 'api' | 'worker'}`;

/** What runs after each step, beginning from `old all` alone. */
const STEPS: Process[][] = [
  ['old all', 'new all'],
  ['old api', 'new worker'],
  ['new api', 'old worker'],
  ['new all'],
];

const JOURNAL = `
  SELECT event_id, status, attempts,
         array(SELECT number FROM attempts WHERE delivery_id = d.id ORDER BY number) AS numbers
  FROM deliveries d WHERE receiver_id = $1`;

const stack = new Stack();
const running = new Map<Process, Service>();
let oldMain: string;

beforeAll(async () => {
  oldMain = await buildRelease(RELEASES['0.2.0']);
  // Enough time and attempts for open work to outlast the start of a process.
  await stack.prepare({
    OLESA_SEND_TIMEOUT_MS: '120000',
    OLESA_RETRY_INITIAL_MS: '500',
    OLESA_RETRY_MAX_ATTEMPTS: '20',
  });
}, 900_000);
afterAll(() => stack.stop());

async function start(name: Process): Promise<void> {
  const [release, role] = name.split(' ');
  running.set(name, await stack.serve(role, {}, release === 'old' ? oldMain : undefined));
}

function apis(): Service[] {
  return [...running].filter(([name]) => !name.endsWith('worker')).map(([, service]) => service);
}

/** Starts the newcomers, then stops the rest gracefully, with sends under way and retries waiting throughout. */
async function rollTo(wanted: Process[], customers: Customers): Promise<void> {
  const finishOpenWork = await customers.leaveWorkOpen(apis());
  await Promise.all(wanted.filter((name) => !running.has(name)).map(start));

  const leaving = [...running].filter(([name]) => !wanted.includes(name));
  for (const [name] of leaving) running.delete(name);
  const exits = Promise.all(leaving.map(([, service]) => service.stop('SIGTERM')));
  await Promise.all(leaving.map(([, service]) => service.printed(/"msg":"stopping"/)));
  finishOpenWork();

  await customers.round(apis());
  expect(await exits).toEqual(leaving.map(() => 0));
  await customers.settle();
}

async function audit({ hook, owed, taken }: Customer): Promise<void> {
  expect(taken.toSorted()).toEqual(owed.toSorted());

  const journal = await stack.sql(JOURNAL, [hook.id]);
  expect(journal.map(({ event_id }) => event_id).sort()).toEqual(owed.toSorted());
  for (const entry of journal) {
    const numbers = Array.from({ length: entry.attempts }, (_, index) => index + 1);
    expect(entry).toEqual({ ...entry, status: 'succeeded', numbers });
  }

  const attempted = journal.flatMap(({ event_id, numbers }) => numbers.map(() => event_id));
  expect(hook.server.requests.map((request) => eventIn(request).id).sort()).toEqual(attempted.sort());
  for (const request of hook.server.requests) expect(await isSignedWith(hook.secret, request)).toBe(true);
}

test('a rolling upgrade loses nothing, sends nothing twice and logs no error', async () => {
  await start('old all');
  const customers = await Customers.connect(stack);
  await customers.round(apis());

  for (const step of STEPS) await rollTo(step, customers);

  for (const service of running.values()) expect(await service.stop('SIGTERM')).toBe(0);
  for (const customer of customers.all) await audit(customer);
  expect(stack.logs().filter(({ level }) => ['error', 'fatal'].includes(level))).toEqual([]);
}, 600_000);
