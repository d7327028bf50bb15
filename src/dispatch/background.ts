import type { Connection } from '../db/connection/connection.js';
import { listenForWakeups } from '../db/connection/wakeups.js';
import type { Stores } from '../db/stores.js';
import type { Logger } from '../telemetry/logger.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';
import { Dispatcher } from './dispatcher.js';
import { failureLog, Loop } from './loop.js';
import { cancelWorkflows } from './upkeep/cancel-workflows.js';
import { deleteHistories } from './upkeep/delete-histories.js';
import { survey } from './upkeep/survey.js';

const SECOND_MS = 1_000;
const MINUTE_MS = 60_000;
const POLL_MS = 100;
const REST_BETWEEN_BATCHES_MS = 50;

export interface BackgroundDependencies {
  listening: Connection;
  stores: Stores;
  link: TemporalLink;
  workflows: DeliveryWorkflows;
  readers: { wake: (accountId: string) => void; sweep: () => Promise<void> };
  log: Logger;
}

/** Starts what an API process does besides answering requests, and returns the function that stops it. */
export function startBackground({
  listening,
  stores,
  link,
  workflows,
  readers,
  log,
}: BackgroundDependencies): () => Promise<void> {
  const { cancellations, claims, erasures, feed, followUps, journal, purge, reportWorkflows } = stores;
  const onFailure = failureLog(log, 'A workflow could not be started, and its delivery is queued again');
  const onCancelFailure = failureLog(log, 'A workflow could not be cancelled, and will be tried again');
  const dispatcher = new Dispatcher({ stores, link, workflows, onFailure });
  const lookEveryMs = listening.isPooled ? POLL_MS : SECOND_MS;

  /** Each has a loop of its own, so that one's failure stops no other. A step that returns true has more to do. */
  const upkeep = (name: string, everyMs: number, step: () => Promise<unknown>): Loop =>
    new Loop(name, async () => ((await step()) === true ? REST_BETWEEN_BATCHES_MS : everyMs), log);

  const dispatching = new Loop('dispatcher', () => dispatcher.step(), log);
  const surveying = new Loop('survey', () => survey(stores, () => dispatching.wake(), lookEveryMs), log);
  const cancelling = upkeep('cancelling of workflows', 2 * SECOND_MS, async () => {
    await link.ready();
    return cancelWorkflows(cancellations, workflows, onCancelFailure);
  });
  const loops = [
    dispatching,
    surveying,
    cancelling,
    upkeep('deleting of histories', 2 * SECOND_MS, () => deleteHistories(reportWorkflows, link)),
    upkeep('finishing of disablings', 5 * SECOND_MS, () => cancellations.finishInterrupted()),
    upkeep('finishing of erasures', 5 * SECOND_MS, () => erasures.finishInterrupted()),
    upkeep('ending of pauses', 2 * SECOND_MS, () => followUps.endPauses()),
    upkeep('writing of notices', 2 * SECOND_MS, () => followUps.tell()),
    upkeep('probing', 2 * SECOND_MS, () => followUps.probe()),
    upkeep('automatic recovery', 2 * SECOND_MS, () => followUps.recover()),
    upkeep("sweep of the feed's readers", lookEveryMs, () => readers.sweep()),
    upkeep("feed's numbering", SECOND_MS, () => feed.numberAll()),
    upkeep('counting of attempts', MINUTE_MS, () => journal.countAttempts()),
    upkeep('expiry', MINUTE_MS, () => cancellations.cancelExpired()),
    upkeep('purge', MINUTE_MS, () => purge.purgeBatch()),
  ];

  const wakers = stores.announcer.listen({
    offered(offer) {
      claims.offer(offer);
      dispatching.wake();
    },
    leaseEnded: () => dispatching.wake(),
    holdLifted: () => surveying.wake(),
    cancelled: () => cancelling.wake(),
    stored: (accountId) => readers.wake(accountId),
  });
  if (listening.isPooled) {
    log.warn(
      'PostgreSQL is behind a pooler, so new work is found by polling. For notifications, set OLESA_DATABASE_DIRECT_URL.',
    );
  }
  const stopListening = listening.isPooled
    ? undefined
    : listenForWakeups(listening, wakers, (err) =>
        log.warn(
          { err },
          'Cannot listen for wake-ups. Until that is mended, new work waits for the next sweep.',
        ),
      );

  return async () => {
    await Promise.all([stopListening?.(), ...loops.map((loop) => loop.stop())]);
    await dispatcher.drain();
  };
}
