import { setTimeout } from 'node:timers/promises';
import type { Env } from '../../test/support/process.js';
import type { Respond } from '../../test/support/receiver.js';
import type { Stack } from '../../test/support/stack.js';
import { type Lab, OUTPUT } from '../lab.js';
import { type Figure, progress, ratio } from '../measure.js';
import { answeringAfter, warmCustomer, whileHeld } from './setting.js';

const ANSWER_MS = 2_000;
/** Just over the send timeout, so that the first timeout has happened when counting begins. */
const SETTLE_MS = 16_000;
const WINDOW_MS = 30_000;
/** Large enough to last for the whole measurement at 32 sends at once. */
const BACKLOG = 800;
/** Which request of each hundred fails. The first to fail is among the first sends. */
const FAILING = 20;

const succeeding = answeringAfter(ANSWER_MS, 204);

/** Gives a new receiver a backlog. Returns a list that gains the arrival time of each request that succeeds. */
async function successesAt(stack: Stack, oneInHundred: Respond): Promise<number[]> {
  const times: number[] = [];
  let arrived = 0;
  const { account } = await stack.customer((request, response) => {
    const respond = ++arrived % 100 === FAILING ? oneInHundred : succeeding;
    if (respond === succeeding) times.push(request.at);
    respond(request, response);
  });
  await account.reportMany(BACKLOG, OUTPUT);
  return times;
}

/** Sends come in waves, so a send that crosses an edge of the measured period counts only in part. */
function perMinute(times: number[], from: number): number {
  const inside = (at: number): number => Math.min(at + ANSWER_MS, from + WINDOW_MS) - Math.max(at, from);
  const sends = times.reduce((sum, at) => sum + Math.max(0, inside(at)) / ANSWER_MS, 0);
  return (sends / WINDOW_MS) * 60_000;
}

/** What a rare failure costs a receiver that takes 2 s. The three receivers run together, so noise affects them equally. */
export async function flaky(lab: Lab, env: Env): Promise<Figure[]> {
  progress('Neighbours: one failure in a hundred');
  const stack = await lab.stack('all', env);
  await warmCustomer(stack);
  const { healthy, refusing, hanging } = await whileHeld(stack, async () => ({
    healthy: await successesAt(stack, succeeding),
    refusing: await successesAt(stack, answeringAfter(ANSWER_MS, 503)),
    hanging: await successesAt(stack, () => undefined),
  }));
  const from = Date.now() + SETTLE_MS;
  await setTimeout(SETTLE_MS + WINDOW_MS);

  const against = (failure: string, times: number[]): Figure =>
    ratio(
      `successes at a 2 s receiver with one ${failure} in 100, against none`,
      perMinute(times, from),
      perMinute(healthy, from),
      'a minute',
      ['≥', 0.9],
    );
  return [against('503', refusing), against('timeout', hanging)];
}
