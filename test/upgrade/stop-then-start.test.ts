import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { Stack } from '../support/stack.js';
import {
  feedCursor,
  pausedReceiver,
  throttledReceiver,
  storedReply,
  undeliveredOfSomeKinds,
} from './open-work-0.2.js';
import {
  deliveredEvents,
  failedEvents,
  type OpenWork,
  retriesInBackoff,
  SENDS_AT_ONCE,
  sendsUnderWay,
} from './open-work.js';
import { buildRelease, RELEASES, type Version } from './release.js';

/** In two stages, so that no backoff runs out while the slower work is being set up. */
const SINCE_0_2 = [
  [deliveredEvents, failedEvents, pausedReceiver, storedReply, undeliveredOfSomeKinds],
  [retriesInBackoff, throttledReceiver, feedCursor],
];
const OPEN_WORK: Record<Version, OpenWork[][]> = {
  '0.1.0': [[deliveredEvents, failedEvents], [retriesInBackoff]],
  '0.2.0': SINCE_0_2,
  '0.3.0': SINCE_0_2,
};

const OPEN_IN_JOURNAL = `
  SELECT bool_or(queued) AS queued, bool_or(sending AND lease_until IS NOT NULL) AS sending,
         bool_or(NOT queued AND lease_until IS NULL) AS backoff
  FROM deliveries WHERE status = 'pending'`;
const OPEN_IN_QUEUE = `
  SELECT bool_or(state = 'available') AS queued, bool_or(state = 'sending') AS sending, bool_or(state = 'backoff') AS backoff
  FROM queue`;
/** In each release's own schema. */
const LEFT_OPEN = { '0.1.0': OPEN_IN_JOURNAL, '0.2.0': OPEN_IN_JOURNAL, '0.3.0': OPEN_IN_QUEUE };

const stacks: Stack[] = [];

beforeAll(() => Promise.all(Object.values(RELEASES).map(buildRelease)), 900_000);
afterAll(() => Promise.all(stacks.map((stack) => stack.stop())));

test.concurrent.each<[Version, NodeJS.Signals]>([
  ['0.1.0', 'SIGTERM'],
  ['0.1.0', 'SIGKILL'],
  ['0.2.0', 'SIGTERM'],
  ['0.2.0', 'SIGKILL'],
  ['0.3.0', 'SIGTERM'],
  ['0.3.0', 'SIGKILL'],
])(
  'what %s leaves open at %s is finished, and only a send that was cut short is repeated',
  async (version, signal) => {
    const stack = await new Stack().prepare({
      OLESA_RETRY_INITIAL_MS: '250',
      OLESA_RETRY_MAX_ATTEMPTS: '3',
      OLESA_MAX_SENDS_PER_RECEIVER: String(SENDS_AT_ONCE),
    });
    stacks.push(stack);
    const old = await stack.serve('all', {}, await buildRelease(RELEASES[version]));
    const checks: (() => Promise<void>)[] = [];
    for (const stage of OPEN_WORK[version])
      checks.push(...(await Promise.all(stage.map((leave) => leave(stack)))));
    const sends = await sendsUnderWay(stack);

    const exit = old.stop(signal);
    if (signal === 'SIGTERM') {
      await old.printed(/"msg":"stopping"/);
      sends.finish();
      expect(await exit).toBe(0);
    } else {
      await exit;
      sends.abandon();
    }
    expect(await stack.sql(LEFT_OPEN[version])).toMatchObject([
      { queued: true, backoff: true, ...(signal === 'SIGKILL' && { sending: true }) },
    ]);

    const upgraded = await stack.serve();
    await Promise.all([...checks, sends.check].map((check) => check()));
    expect(await stack.sql('SELECT * FROM queue')).toEqual([]);
    expect(await upgraded.stop('SIGTERM')).toBe(0);
    expect(stack.logs().filter(({ level }) => ['error', 'fatal'].includes(level))).toEqual([]);
  },
  300_000,
);
