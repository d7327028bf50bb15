import type { Declaration, Peer, ProcessStore } from '../db/queue/process-store.js';
import type { Logger } from '../telemetry/logger.js';
import { Trouble } from '../telemetry/trouble.js';
import { Loop } from './loop.js';

const DECLARE_EVERY_MS = 5_000;
/** If two processes lose their network together, each must soon learn that the other cannot take over. */
const WHILE_UNFIT_MS = 1_000;
const CLOCK_TOLERANCE_MS = 5_000;

/** Tells the other processes that this one is running and whether its network works, and learns the same about them. */
export class ProcessStatus {
  private peers: Peer[] = [];
  private readonly clock: Trouble;
  private readonly loop: Loop;

  constructor(
    private readonly processes: ProcessStore,
    private readonly declaration: () => Declaration,
    log: Logger,
  ) {
    this.clock = new Trouble(log, {
      found:
        "This machine's clock is over five seconds from PostgreSQL's. Signatures carry its time, so have both follow NTP.",
      mended: "This machine's clock agrees with PostgreSQL's again",
    });
    this.loop = new Loop("process's status", () => this.declare(), log);
  }

  /** Whether this process cannot send, and another can. */
  get shouldStandAside(): boolean {
    return this.declaration().fault !== undefined && this.peers.some(({ isFit }) => isFit);
  }

  /** Whether first attempts need workflows, because no process that takes work makes them directly. */
  get needsWorkflows(): boolean {
    const fit = this.peers.filter(({ isFit }) => isFit);
    const working = fit.length > 0 ? fit : this.peers;
    return working.length > 0 && !working.some(({ isDirect }) => isDirect);
  }

  changed(): void {
    this.loop.wake();
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    // If the database is down, the declaration expires by itself.
    await this.processes.withdraw().catch(() => undefined);
  }

  private async declare(): Promise<number> {
    const askedAt = Date.now();
    const { peers, now } = await this.processes.declare(this.declaration());
    this.peers = peers;

    // PostgreSQL read its clock at some moment during the call, so any time within the call counts as agreement.
    const ahead_ms = Math.min(Math.max(+now, askedAt), Date.now()) - +now;
    if (Math.abs(ahead_ms) > CLOCK_TOLERANCE_MS) this.clock.found({ ahead_ms });
    else this.clock.mended();
    return this.declaration().fault ? WHILE_UNFIT_MS : DECLARE_EVERY_MS;
  }
}
