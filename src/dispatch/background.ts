import { setTimeout } from 'node:timers/promises';
import type { Connection } from '../db/connection/connection.js';
import type { Stores } from '../db/stores.js';
import { listenForWakeups } from '../db/connection/wakeups.js';
import type { DeliveryIdentity } from '../domain/delivery.js';
import type { Logger } from '../telemetry/logger.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';
import { deleteReportWorkflow } from '../temporal/report-workflows.js';
import { Dispatcher } from './dispatcher.js';
import { allOrAWhile, failureLog, Loop } from './loop.js';

const BATCH = 200;
const SWEEP_MS = 2_000;
const SWEEP_FEED_MS = 1_000;
const POLL_MS = 100;
const CANCEL_BATCH = 20;
/** Ending a workflow costs as much as a delivery, and is not urgent: its row already stops any send. */
const BETWEEN_CANCELS_MS = 40;
const WAIT_FOR_CANCEL_MS = 500;
const PURGE_EVERY_MS = 60_000;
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
export function startBackground(dependencies: BackgroundDependencies): () => Promise<void> {
  const { listening, stores, link, workflows, readers, log } = dependencies;
  const { turns, attempts, cancellations, erasures, feed, followUps, reportWorkflows } = stores;
  const onFailure = failureLog(log, 'A workflow could not be started, and its delivery is queued again');
  const dispatcher = new Dispatcher({ turns, attempts, link, workflows, onFailure });
  const onCancelFailure = failureLog(log, 'A workflow could not be cancelled, and will be tried again');

  /** Whatever is overdue goes back in the queue, where the dispatcher learns what became of its workflow. */
  async function reconcile(): Promise<number> {
    const hasMore = [(await turns.requeueOverdue(BATCH)) >= BATCH, await turns.refresh()];
    return hasMore.includes(true) ? 0 : SWEEP_MS;
  }

  async function cancelWorkflow(delivery: DeliveryIdentity): Promise<void> {
    await workflows.cancel(delivery);
    await cancellations.settle(delivery.id);
  }

  async function sendCancellations(): Promise<number> {
    await link.ready();
    const owed = await cancellations.takeOwed(CANCEL_BATCH);
    for (const delivery of owed) {
      await allOrAWhile([cancelWorkflow(delivery).catch(onCancelFailure)], WAIT_FOR_CANCEL_MS);
      await setTimeout(BETWEEN_CANCELS_MS);
    }
    return owed.length === CANCEL_BATCH ? 0 : SWEEP_MS;
  }

  async function finishDisabling(): Promise<number> {
    await cancellations.finishInterrupted();
    return SWEEP_MS;
  }

  async function finishErasing(): Promise<number> {
    await erasures.finishInterrupted();
    return SWEEP_MS;
  }

  async function deleteHistories(): Promise<number> {
    await link.ready();
    const due = await reportWorkflows.takeDue(CANCEL_BATCH);
    await Promise.all(
      due.map(async (workflow) => {
        await deleteReportWorkflow(link, workflow);
        await reportWorkflows.settle(workflow);
      }),
    );
    return due.length === CANCEL_BATCH ? REST_BETWEEN_BATCHES_MS : SWEEP_MS;
  }

  async function followUp(): Promise<number> {
    const hasMore = [
      await followUps.endPauses(),
      await followUps.tellUndelivered(),
      await followUps.probe(),
      await followUps.recover(),
    ];
    return hasMore.includes(true) ? 0 : SWEEP_MS;
  }

  async function keepFeed(): Promise<number> {
    await readers.sweep();
    return (await feed.numberAll()) ? REST_BETWEEN_BATCHES_MS : SWEEP_FEED_MS;
  }

  async function purge(): Promise<number> {
    if (await stores.purge.purgeBatch()) return REST_BETWEEN_BATCHES_MS;
    await cancellations.cancelExpired();
    return PURGE_EVERY_MS;
  }

  const loops = {
    dispatcher: new Loop('dispatcher', () => dispatcher.step(), log),
    reconciler: new Loop('reconciler', reconcile, log),
    canceller: new Loop('canceller', sendCancellations, log),
    disabler: new Loop('disabler', finishDisabling, log),
    eraser: new Loop('eraser', finishErasing, log),
    histories: new Loop('deleter of erased histories', deleteHistories, log),
    followUp: new Loop('follow-up', followUp, log),
    feed: new Loop('feed', keepFeed, log),
    purge: new Loop('purge', purge, log),
  };
  const wakers = stores.announcer.wakeFirst({
    olesa_queue: () => loops.dispatcher.wake(),
    olesa_cancel: () => loops.canceller.wake(),
    olesa_events: (accountId: string) => readers.wake(accountId),
  });

  function listen(): () => Promise<void> {
    return listenForWakeups(listening, wakers, (err) =>
      log.warn(
        { err },
        'Cannot listen for wake-ups. Until that is mended, new work waits for the next sweep.',
      ),
    );
  }

  function poll(): () => Promise<void> {
    log.warn(
      'PostgreSQL is behind a pooler, so new work is found by polling. For notifications, set OLESA_DATABASE_DIRECT_URL.',
    );
    async function look(): Promise<number> {
      if (await turns.hasChanges()) loops.dispatcher.wake();
      await readers.sweep();
      return POLL_MS;
    }
    const poller = new Loop('poller', look, log);
    return () => poller.stop();
  }

  const stopListening = listening.isPooled ? poll() : listen();
  return async () => {
    await Promise.all([stopListening(), ...Object.values(loops).map((loop) => loop.stop())]);
    await dispatcher.drain();
  };
}
