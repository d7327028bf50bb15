import pTimeout from 'p-timeout';
import type { Claimer } from './claimer.js';
import type { DirectSender } from './direct-sender.js';
import { STARTS_AT_ONCE, type WorkflowStarter } from './workflow-starter.js';

const DIRECT_BATCH = 64;
/** A slower start continues in the background, and does not hold up the next claim. */
const WAIT_FOR_STARTS_MS = 500;
/** The dispatcher wakes at least this often, in case an announcement is lost. */
const LONGEST_SLEEP_MS = 1_000;

/** In direct mode, how long retries are postponed in each state of Temporal. */
const PUT_OFF_MS = { up: 0, busy: 50, down: 2_000 };

/** Claims leases, and passes each to a workflow or to the direct sender. Both methods return how long to sleep. */
export class Dispatcher {
  constructor(
    private readonly claimer: Claimer,
    private readonly starter: WorkflowStarter,
  ) {}

  /** Waits for Temporal to accept these workflows before the next claim, so that a backlog stays in PostgreSQL. */
  async startWorkflows(leavesFirsts = false): Promise<number> {
    await this.starter.requireTemporal();
    const { leases, sleepMs } = await this.claimer.claim(STARTS_AT_ONCE, {
      startsWorkflows: true,
      leavesFirsts,
    });
    const starts = Promise.all(leases.map((lease) => this.starter.start(lease)));
    await pTimeout(starts, { milliseconds: WAIT_FOR_STARTS_MS, message: false });
    return Math.min(sleepMs, LONGEST_SLEEP_MS);
  }

  /** In direct mode, first attempts never wait for Temporal. */
  async sendFirsts(sender: DirectSender): Promise<number> {
    if (sender.standsAside) return LONGEST_SLEEP_MS;
    const retriesInMs = PUT_OFF_MS[this.starter.state];
    const { leases, sleepMs } = await this.claimer.claim(DIRECT_BATCH, { sendsFirsts: true, retriesInMs });
    for (const lease of leases) {
      if (lease.hasWorkflow || lease.attempts > 0) void this.starter.start(lease);
      else sender.send(lease);
    }
    return Math.min(sleepMs, LONGEST_SLEEP_MS);
  }
}
