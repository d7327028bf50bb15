import { setTimeout } from 'node:timers/promises';
import { audit, type Totals } from './audit.js';
import { FAULTS } from './faults.js';
import { chance } from './random.js';
import { stopAtRandom } from './stops.js';
import { storyOf } from './story.js';
import { type SetUp, World } from './world.js';

export interface Plan extends SetUp {
  seed: number;
  roles: string[];
  /** The stream goes on until this many are acknowledged and the last fault has ended. */
  events: number;
  eventsPerSecond: number;
  longestOutageMs: number;
  /** With it, each fault's recovery is awaited and timed. Without, the faults come one on top of another. */
  recoverWithinMs?: number;
  progress?: (line: string) => void;
}

export interface Result extends Totals {
  violations: string[];
}

const MOST_EVENTS = 50_000;
const SETTLE_WITHIN_MS = 120_000;

/** Streams events through every fault, in an order and with outages that the seed decides. */
export async function runChaos(plan: Plan): Promise<Result> {
  const world = new World(plan.seed, plan);
  const faults = { ended: false };
  await world.start(plan.roles);
  try {
    await Promise.all([
      stream(world, plan, faults),
      stopAtRandom(world, faults),
      injectFaults(world, plan).finally(() => (faults.ended = true)),
    ]);
    await world.waitUntilNone(`status = 'pending' OR lease_until > now()`, [], SETTLE_WITHIN_MS);
    return { ...(await audit(world)), violations: world.violations };
  } finally {
    await world.stop();
  }
}

async function stream(world: World, plan: Plan, faults: { ended: boolean }): Promise<void> {
  const reports: Promise<unknown>[] = [];
  while ((reports.length < plan.events || !faults.ended) && reports.length < MOST_EVENTS) {
    reports.push(world.report().catch((error: unknown) => world.violations.push(String(error))));
    await setTimeout(1000 / plan.eventsPerSecond);
  }
  await Promise.all(reports);
}

async function injectFaults(world: World, plan: Plan): Promise<void> {
  const { seed, longestOutageMs, recoverWithinMs, progress } = plan;
  const schedule = Object.entries(FAULTS).sort(([a], [b]) => chance(seed, a) - chance(seed, b));
  for (const [name, fault] of schedule) {
    const outageMs = longestOutageMs * (0.25 + 0.75 * chance(seed, `outage/${name}`));
    await world.subscribers[0]!.hook.received(
      world.subscribers[0]!.hook.server.requests.length + 2,
      SETTLE_WITHIN_MS,
    );
    await fault(world, () => setTimeout(outageMs), name);
    if (!recoverWithinMs) continue;

    const endedAt = new Date();
    const unmoved = `status = 'pending' AND changed_at < $1`;
    const stuck = await world.waitUntilNone(unmoved, [endedAt], recoverWithinMs);
    if (stuck > 0) {
      const example = await storyOf(world, unmoved, [endedAt]);
      world.violations.push(`${stuck} deliveries had not moved a minute after: ${name}\n${example}`);
    }
    const seconds = (ms: number) => `${(ms / 1000).toFixed(1).padStart(4)} s`;
    progress?.(
      `${name.padEnd(38)} for ${seconds(outageMs)}, all moving ${seconds(Date.now() - +endedAt)} after its end`,
    );
  }
}
