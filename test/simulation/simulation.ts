/** One run: the scenarios, then days of traffic through the real scheduling functions, and one more day for what is pending to end. */
import { DAY, HOUR, MINUTE, START } from './clock.js';
import type { Figures } from './figures.js';
import { CROWDED_UNTIL, populate } from './population.js';
import type { Referee } from './referee.js';
import type { KindName } from './rows.js';
import { SCENARIOS } from './scenarios/index.js';
import { addTwins, TWINS } from './twins.js';
import { Verdict } from './verdict.js';
import { World } from './world.js';

export interface Plan {
  seed: number;
  accounts: number;
  days: number;
}

export interface Result {
  figures: Map<KindName, Figures>;
  verdict: Verdict;
  peaks: Referee['peaks'];
  claims: number;
  lostRaces: number;
}

export function simulate({ seed, accounts, days }: Plan): Result {
  const run = { seed, verdict: new Verdict() };
  for (const scenario of SCENARIOS) scenario(run);

  const world = new World(run, 'the main run', days);
  const { clock, dice, service, referee } = world;
  populate(world, accounts - TWINS);
  addTwins(world);

  // Scans are rare, so that they do not hide bugs in the ready list.
  const scanGap = (): number => dice.gap(clock.now < CROWDED_UNTIL ? 2 * MINUTE : HOUR);
  clock.repeat(START, Infinity, scanGap, () => service.dispatchers.checkAndScan());
  clock.repeat(
    START,
    Infinity,
    () => 6 * HOUR,
    () => service.expire(),
  );

  clock.runUntil(world.end + DAY);
  referee.close();
  const { figures, peaks } = referee;
  return { figures, verdict: run.verdict, peaks, ...service.dispatchers.counts };
}
