/** One process for an hour, with ever new accounts and hosts. It fails if anything that should stay flat has grown. */
import { setTimeout } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { z } from 'zod';
import type { Endpoint } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { OwnServers } from '../support/own-servers.js';
import { answering, Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const { values } = parseArgs({ options: { minutes: { type: 'string' } } });
const minutes = z.coerce.number().min(4).max(1_440).default(60).parse(values.minutes);

const QUEUE_BYTES = `SELECT sum(pg_total_relation_size(name))::float AS bytes
  FROM unnest('{queue,processes,owed_cancellations}'::regclass[]) name`;

const servers = await new OwnServers().start();
const stack = await new Stack().prepare(
  {
    TEMPORAL_ADDRESS: servers.temporal.address,
    OLESA_RETRY_INITIAL_MS: '1000',
    OLESA_SEND_TIMEOUT_MS: '2000',
  },
  servers.postgres.url,
);
await stack.serve();
const [healthy, broken, hanging] = [
  await stack.endpoint(),
  await stack.endpoint(answering(500)),
  await stack.endpoint(() => undefined),
];

/** Of twenty customers one fails for good, one hangs and is disabled, and one is erased. */
async function liveThrough(n: number): Promise<void> {
  const server: Endpoint = [broken, hanging][n % 20] ?? healthy;
  const name = `host-${n}.example.test`;
  stack.dns.set(name, ['127.0.0.1']);
  const account = await stack.account();
  const hook = await account.connect({ ...server, url: `https://${name}:${server.port}/hook` });
  await account.report();
  await bodyOf(200, account.api.get('/v1/events?wait=5'));
  if (n % 20 === 1) await setTimeout(10_000).then(() => hook.disable());
  if (n % 20 === 2) await bodyOf(204, stack.platform.delete(`/v1/platform/accounts/${account.id}`));
}

async function sample() {
  const { body } = await stack.operator.get('/metrics');
  const metric = (name: string) => Number(new RegExp(`^${name} (.+)`, 'm').exec(body)![1]);
  const [{ bytes }] = await stack.sql(QUEUE_BYTES);
  return {
    'heap, MB': metric('nodejs_heap_size_used_bytes') / 1e6,
    'resident memory, MB': metric('process_resident_memory_bytes') / 1e6,
    descriptors: metric('process_open_fds'),
    "the queue's tables, MB": bytes / 1e6,
  };
}

const [samples, lives, failures] = [
  [] as Awaited<ReturnType<typeof sample>>[],
  [] as Promise<unknown>[],
  [] as string[],
];
const endsAt = Date.now() + minutes * 60_000;
while (Date.now() < endsAt) {
  lives.push(liveThrough(lives.length).catch((error: unknown) => failures.push(String(error))));
  if (lives.length % 10 === 0) samples.push(await sample());
  if (lives.length % 300 === 0) console.log(`${lives.length} accounts:`, JSON.stringify(samples.at(-1)));
  await setTimeout(1_000);
}
await Promise.all(lives);
await eventually(async () => {
  if ((await stack.sql('SELECT FROM queue')).length > 0) throw new Error('Deliveries were left unfinished');
}, 120_000).catch((error: unknown) => failures.push(String(error)));

// The first quarter warms up. The least value of a quarter is the nearest to what a collection or a vacuum leaves.
const quarter = Math.floor(samples.length / 4);
for (const name of Object.keys(samples[0]!) as (keyof (typeof samples)[0])[]) {
  const [early, late] = [1, 3].map((n) =>
    Math.min(...samples.slice(n * quarter, (n + 1) * quarter).map((each) => each[name])),
  ) as [number, number];
  console.log(`${name}: ${early.toPrecision(3)} in the second quarter, ${late.toPrecision(3)} in the last`);
  if (late > 1.15 * early + 0.5) failures.push(`Not flat: ${name}`);
}
console.log(await stack.sql('SELECT status, count(*) FROM deliveries GROUP BY status'));
console.log(
  failures.length > 0
    ? `FAILED:\n${failures.slice(0, 20).join('\n')}`
    : `All stayed flat over ${lives.length} accounts.`,
);
await stack.stop();
await servers.stop();
process.exit(failures.length > 0 ? 1 : 0);
