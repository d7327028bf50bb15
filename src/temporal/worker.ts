import { setTimeout } from 'node:timers/promises';
import { type NativeConnection, Worker } from '@temporalio/worker';
import { leaseMs } from '../domain/deadlines.js';
import type { Logger } from '../telemetry/logger.js';
import { BUNDLE_PATH } from './bundle.js';
import type { TemporalLink } from './link.js';

const RECONNECT_MS = 1_000;
const CHECK_EVERY_MS = 1_000;
/** Restarting the worker is slow, so one failed check does not stop it. */
const FAILED_CHECKS_TO_STOP = 2;

export interface WorkerOptions {
  activities: object;
  /** The concurrency limit for all sends. */
  maxSends: number;
  sendTimeoutMs: number;
  /** True if this process can make and record an attempt now, or if no other process could make one. Never rejects. */
  isFit: () => Promise<boolean>;
}

/**
 * The Temporal worker of this process. It waits for Temporal to come up, and then runs until stopped. While `isFit` is
 * false, it takes no work, so the work goes to other processes.
 */
export class DeliveryWorker {
  private worker?: Worker;
  private stopping = false;
  private finished?: Promise<void>;

  constructor(
    private readonly link: TemporalLink,
    private readonly options: WorkerOptions,
    private readonly log: Logger,
  ) {}

  /** Rejects if the worker dies. The caller must then end the process. */
  run(): Promise<void> {
    return (this.finished = this.work());
  }

  get isRunning(): boolean {
    return this.worker?.getState() === 'RUNNING';
  }

  /** Takes no new work, and lets the sends under way finish. */
  async stop(): Promise<void> {
    this.stopping = true;
    if (this.isRunning) this.worker?.shutdown();
    await this.finished;
  }

  private async work(): Promise<void> {
    while (!this.stopping) {
      const connection = await this.connect();
      if (connection && (await this.options.isFit())) await this.poll(connection);
      else if (connection) await setTimeout(CHECK_EVERY_MS);
    }
  }

  private async poll(connection: NativeConnection): Promise<void> {
    // A hanging send holds a workflow task slot and an activity slot, so there must be more of each than sends.
    const slots = 2 * this.options.maxSends + 16;
    this.worker = await Worker.create({
      connection,
      namespace: this.link.settings.namespace,
      taskQueue: this.link.settings.taskQueue,
      workflowBundle: { codePath: BUNDLE_PATH },
      activities: this.options.activities,
      enableNonLocalActivities: false,
      maxCachedWorkflows: slots,
      maxConcurrentWorkflowTaskExecutions: slots,
      maxConcurrentLocalActivityExecutions: slots,
      // Each attempt is a new run, so most tasks come from the shared queue. By default that queue has only one poller.
      maxConcurrentWorkflowTaskPolls: 16,
      nonStickyToStickyPollRatio: 0.75,
      shutdownGraceTime: leaseMs(this.options.sendTimeoutMs),
    });
    const running = this.worker.run();
    if (this.stopping) this.worker.shutdown();
    void this.stopWhenUnfit(this.worker);
    await running;
  }

  private async stopWhenUnfit(worker: Worker): Promise<void> {
    for (let failed = 0; worker.getState() === 'RUNNING';) {
      if (failed === FAILED_CHECKS_TO_STOP) {
        this.log.warn('The worker takes no work until it can write to the database, and get out, again');
        worker.shutdown();
        return;
      }
      await setTimeout(CHECK_EVERY_MS, undefined, { ref: false });
      failed = (await this.options.isFit()) ? 0 : failed + 1;
    }
  }

  private async connect(): Promise<NativeConnection | undefined> {
    for (let failures = 0; !this.stopping; failures++) {
      try {
        return (await this.link.ready()).connection;
      } catch (err) {
        if (failures % 60 === 0) this.log.warn({ err }, 'The worker is waiting for Temporal');
        await setTimeout(RECONNECT_MS);
      }
    }
    return undefined;
  }
}
