import pTimeout from 'p-timeout';
import type { Claimer } from './claimer.js';
import type { DirectSender } from './direct-sender.js';
import { STARTS_AT_ONCE, type WorkflowStarter } from './workflow-starter.js';

const DIRECT_BATCH = 64;
/** A start that takes longer goes on by itself, and keeps no other waiting. */
const WAIT_FOR_STARTS_MS = 500;
/** In case an announcement is lost. */
const LONGEST_SLEEP_MS = 1_000;

/** How long a dispatcher that sends by itself puts off what needs Temporal. */
const PUT_OFF_MS = { up: 0, busy: 50, down: 2_000 };

/** Claims leases, and hands each to whoever makes its attempt. Each step returns how long to rest before the next. */
export class Dispatcher {
  constructor(
    private readonly claimer: Claimer,
    private readonly starter: WorkflowStarter,
  ) {}

  /** The next leases are claimed when Temporal has taken these, so a backlog stays in PostgreSQL. */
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

  /** First attempts wait for nothing of Temporal's. */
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
