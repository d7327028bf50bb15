import { setTimeout } from 'node:timers/promises';
import { bodyOf } from '../test/support/api.js';
import type { Stack } from '../test/support/stack.js';
import { claimMs, followQueue } from './claims.js';
import { fill, settle } from './fill.js';
import { delaysOf, during, type Lab, MEMORY_BOUNDED, serviceMb } from './lab.js';
import { type Figure, median, progress, ratio, repeated, timed } from './measure.js';
import { flat } from './size.js';

const SAMPLES = 40;
const IDLE_MS = 10_000;
const PER_MINUTE = 600;

/** Adds 1,000 accounts with 100,000 deliveries in all. Half of the accounts are paused, and half wait for their rate limit. */
async function addWaiting(stack: Stack): Promise<void> {
  const { id } = await holdAll(stack);
  await fill(stack, { prefix: 'w', accounts: 1_000, receivers: 1, events: 100, queued: 100 });
  await stack.sql(`
    UPDATE receivers SET paused_at = now() WHERE account_id ~ '^w.*[02468]$';
    UPDATE receivers SET max_per_minute = 1 WHERE account_id ~ '^w.*[13579]$';
    INSERT INTO throttles (receiver_id, last_send_at) SELECT id, now() + interval '1 hour' FROM receivers WHERE max_per_minute = 1;
    DELETE FROM holds WHERE id = '${id}'`);
}

async function holdAll(stack: Stack): Promise<{ id: string }> {
  return (await stack.sql(`INSERT INTO holds (reason) VALUES ('filling') RETURNING id`))[0] as { id: string };
}

/** What waiting deliveries cost everyone else. */
async function besideWaiting(lab: Lab): Promise<Figure[]> {
  const stack = await lab.stack('all');
  const healthy = await stack.customer();
  async function idleCpu(): Promise<number> {
    return ((await lab.cpuFor(stack, () => setTimeout(IDLE_MS))) / IDLE_MS) * 1000;
  }
  async function measure(): Promise<{ delay: number; cpu: number }> {
    // The median leaves out the long garbage collection that V8 makes when a process becomes idle.
    return { delay: median(await delaysOf(SAMPLES, healthy)), cpu: median(await repeated(3, idleCpu)) };
  }

  progress('Waiting: beside 1,000 paused or rate-limited accounts');
  await delaysOf(30, healthy);
  const quiet = await measure();
  await addWaiting(stack);
  await settle(stack);
  const beside = await measure();
  await stack.service.stop();
  return [
    ratio('median delay beside 1,000 waiting accounts, against quiet', beside.delay, quiet.delay, 'ms', [
      '≤',
      1.5,
    ]),
    ratio('idle CPU of the service and PostgreSQL, the same', beside.cpu, quiet.cpu, 'ms a second', [
      '≤',
      1.5,
    ]),
  ];
}

async function claimBesideWaiting(lab: Lab): Promise<Figure> {
  const [waiting, none] = [await lab.stores(), await lab.stores()];
  await addWaiting(waiting.stack);
  for (const { stack, ...claiming } of [waiting, none]) {
    await fill(stack, { prefix: 'a', accounts: 20, receivers: 1, events: 100, queued: 100 });
    await followQueue(claiming);
  }
  return flat('one claim of 16 beside 1,000 waiting accounts, against none', claimMs, [waiting, none]);
}

async function pausing(lab: Lab): Promise<Figure> {
  const stack = await lab.stack('api');
  await holdAll(stack);
  async function pauseMs(prefix: string, events: number): Promise<() => Promise<number>> {
    await fill(stack, { prefix, accounts: 1, receivers: 1, events, queued: events });
    const api = stack.as(stack.platformToken, { 'X-Olesa-Account-Id': `${prefix}0` });
    const [{ id }] = (await stack.sql('SELECT id FROM receivers WHERE account_id = $1', [`${prefix}0`])) as [
      { id: string },
    ];
    return async () => {
      const ms = await repeated(20, async () => {
        await bodyOf(200, api.post(`/v1/webhooks/${id}/resume`));
        return timed(() => bodyOf(200, api.post(`/v1/webhooks/${id}/pause`)));
      });
      return median(ms);
    };
  }
  const subjects = [await pauseMs('large', 100_000), await pauseMs('small', 100)] as const;
  const figure = await flat('pause with 100,000 pending against 100', (measure) => measure(), subjects, 2);
  await stack.service.stop();
  return figure;
}

async function rateLimit(lab: Lab): Promise<Figure[]> {
  progress('Waiting: a rate limit over two workers');
  const stack = await lab.stack('all');
  await stack.serve('all');
  const account = await stack.account();
  const warm = await stack.customer();
  await warm.account.reportMany(100);
  await warm.hook.received(100);
  const hook = await account.connect(await stack.endpoint(), { max_per_minute: PER_MINUTE });
  await account.reportMany(301);
  const times = (await hook.received(301, 120_000)).map(({ at }) => at);
  await Promise.all(stack.services.map((service) => service.stop()));

  const rate = (300 / (Math.max(...times) - Math.min(...times))) * 60_000;
  const most = Math.max(
    ...times.map((from) => times.filter((at) => at >= from && at < from + 10_000).length),
  );
  return [
    ratio('sends a minute, against max_per_minute', rate, PER_MINUTE, 'a minute', ['≥', 0.95]),
    { name: 'most of them in any 10 s', value: String(most), target: '≤ 101', holds: most <= 101 },
  ];
}

/** The recovered receivers are held, so that this measures the recovery and not a machine that is busy sending. */
async function recoveringAll(lab: Lab): Promise<Figure[]> {
  progress('Waiting: recovering 1,000 receivers');
  const stack = await lab.stack('all');
  const healthy = await stack.customer();
  await delaysOf(30, healthy);
  // Read before the service is idle. An idle V8 frees memory that any work needs again, which would look like growth.
  const before = serviceMb(stack);
  await fill(stack, { prefix: 'r', accounts: 1_000, receivers: 1, events: 100, queued: 0, ending: 'failed' });
  await settle(stack);
  await bodyOf(
    201,
    stack.platform.post('/v1/platform/holds', { reason: 'bench', host: 'unused.example.test' }),
  );
  const quiet = median(await delaysOf(SAMPLES, healthy));

  async function recover(): Promise<void> {
    const reply = stack.platform.post('/v1/platform/recover', { since: '2020-01-01T00:00:00Z' });
    const { deliveries } = (await bodyOf(202, reply)) as { deliveries: number };
    if (deliveries !== 100_000) throw new Error('The recovery came back short');
  }
  const { delay, mb } = await during(recover, stack, healthy);
  return [
    ratio('median delay while 1,000 receivers are recovered', delay, quiet, 'ms', ['≤', 2]),
    ratio('memory meanwhile, against before', mb, before, 'MB', MEMORY_BOUNDED),
  ];
}

/** Pauses, rate limits and a recovery across accounts. */
export async function waiting(lab: Lab): Promise<Figure[]> {
  return [
    ...(await besideWaiting(lab)),
    await claimBesideWaiting(lab),
    await pausing(lab),
    ...(await rateLimit(lab)),
    ...(await recoveringAll(lab)),
  ];
}
