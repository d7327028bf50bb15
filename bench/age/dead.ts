import { setTimeout } from 'node:timers/promises';
import { fillHistory, settle } from '../fill.js';
import { delaysOf, type Lab, OUTPUT, until } from '../lab.js';
import { type Figure, median, progress, quantile, ratio } from '../measure.js';
import { Accounts } from './accounts.js';

const ACCOUNTS = 1_000;
const PENDING = 100;
const BETWEEN_EVENTS_MS = 200;
const SAMPLES = 200;
/** Longer than a send's timeout, so that tries are ending as well as beginning. */
const WARM_UP = 50;

/** As a day of timeouts leaves them: told of, and each somewhere in a cooldown of 16 minutes. */
const MAKE_LONG_DEAD = `
  WITH dead AS (
    SELECT id, floor(extract(epoch FROM now()) * 1000) AS now, (row_number() OVER () - 1) * 960000 / ${ACCOUNTS} AS cooldown
    FROM receivers WHERE account_id LIKE 'dead%'
  ), told AS (
    UPDATE receiver_health SET
      failing_since = now() - interval '1 day', last_failure_at = now(), error = 'timeout', failures = 3, is_told_failing = true
    WHERE receiver_id IN (SELECT id FROM dead)
  )
  INSERT INTO throttles (receiver_id, throttle)
  SELECT id, jsonb_build_object(
    'window', 1, 'answers', 0, 'isHanging', true, 'notBefore', 0,
    'streak', jsonb_build_object(
      'timeouts', 140, 'events', 40, 'since', now - 86400000, 'cooldownUntil', now + cooldown, 'newEventAt', now + 86400000
    )
  ) FROM dead`;

/** A healthy account's delay beside 1,000 accounts whose receivers have hung for a day, and which go on getting events. */
export async function dead(lab: Lab): Promise<Figure[]> {
  progress('Age: a healthy account alone');
  const { stack, stores } = await lab.stores();
  await settle(stack, stores);
  await stack.serve();
  const healthy = await stack.customer();
  await healthy.account.reportMany(500, OUTPUT);
  await healthy.hook.received(500);
  await delaysOf(WARM_UP, healthy);
  const quiet = await delaysOf(SAMPLES, healthy);

  progress(`Age: beside ${ACCOUNTS} dead accounts`);
  const [accounts, server] = [new Accounts(stack, 'dead', ACCOUNTS), await stack.endpoint(() => undefined)];
  await accounts.connect(server);
  await stack.sql(MAKE_LONG_DEAD);
  await fillHistory(stack, { prefix: accounts.prefix, accounts: ACCOUNTS, events: PENDING, queued: PENDING });
  await settle(stack);

  let hasEnded = false;
  async function sample(): Promise<number[]> {
    await delaysOf(WARM_UP, healthy);
    server.requests.length = 0;
    return delaysOf(SAMPLES, healthy);
  }
  async function reportOne(): Promise<boolean> {
    await Promise.all([accounts.report(), setTimeout(BETWEEN_EVENTS_MS)]);
    return hasEnded;
  }
  const [beside] = await Promise.all([sample().finally(() => (hasEnded = true)), until(reportOne, 0)]);
  if (server.requests.length === 0) throw new Error('No dead receiver was tried');
  return [
    ratio('median delay beside 1,000 dead accounts, against quiet', median(beside), median(quiet), 'ms', [
      '≤',
      1.2,
    ]),
    ratio('p99 delay, the same', quantile(beside, 0.99), quantile(quiet, 0.99), 'ms', ['≤', 3]),
    { name: 'tries of the dead meanwhile', value: String(server.requests.length) },
  ];
}
