import pMap from 'p-map';
import type { Stores } from '../db/stores.js';
import { listenForWakeups } from '../db/wakeups.js';
import type { Logger } from '../telemetry/logger.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';
import { Dispatcher } from './dispatcher.js';
import { Loop } from './loop.js';

const BATCH = 200;
const SWEEP_MS = 2_000;
const CANCELS_AT_ONCE = 4;
const PURGE_EVERY_MS = 60_000;
const REST_BETWEEN_PURGES_MS = 50;

export interface BackgroundDependencies {
  databaseUrl: string;
  stores: Stores;
  link: TemporalLink;
  workflows: DeliveryWorkflows;
  log: Logger;
}

/** Starts what an API process does besides answering requests, and returns the function that stops it. */
export function startBackground(dependencies: BackgroundDependencies): () => Promise<void> {
  const { databaseUrl, stores, link, workflows, log } = dependencies;
  const dispatcher = new Dispatcher(stores.turns, stores.attempts, link, workflows);

  /** Whatever is overdue goes back in the queue, where the dispatcher learns what became of its workflow. */
  async function reconcile(): Promise<number> {
    return (await stores.turns.requeueOverdue(BATCH)) >= BATCH ? 0 : SWEEP_MS;
  }

  async function sendCancellations(): Promise<number> {
    const owed = await stores.cancellations.owed(BATCH);
    await pMap(
      owed,
      (delivery) => workflows.cancel(delivery).then(() => stores.cancellations.settle(delivery.id)),
      {
        concurrency: CANCELS_AT_ONCE,
      },
    );
    return owed.length === BATCH ? 0 : SWEEP_MS;
  }

  async function finishDisabling(): Promise<number> {
    await stores.cancellations.finishInterrupted();
    return SWEEP_MS;
  }

  async function purge(): Promise<number> {
    return (await stores.removal.purgeBatch()) ? REST_BETWEEN_PURGES_MS : PURGE_EVERY_MS;
  }

  const loops = {
    dispatcher: new Loop('dispatcher', () => dispatcher.step(), log),
    reconciler: new Loop('reconciler', reconcile, log),
    canceller: new Loop('canceller', sendCancellations, log),
    disabler: new Loop('disabler', finishDisabling, log),
    purge: new Loop('purge', purge, log),
  };
  const stopListening = listenForWakeups(
    databaseUrl,
    {
      olesa_queue: () => loops.dispatcher.wake(),
      olesa_cancel: () => loops.canceller.wake(),
    },
    (err) =>
      log.warn(
        { err },
        'Cannot listen for wake-ups. Until that is mended, new work waits for the next sweep.',
      ),
  );

  return async () => {
    await Promise.all([stopListening(), ...Object.values(loops).map((loop) => loop.stop())]);
  };
}
