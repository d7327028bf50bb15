import type { SenderStore } from '../db/queue/sender-store.js';
import type { Logger } from '../telemetry/logger.js';
import { Loop } from './loop.js';

const DECLARE_EVERY_MS = 5_000;

/** Keeps the dispatchers told whether this process can get out, so that an outage of ours starts no workflows. */
export class SenderStatus {
  private hasFitPeer = false;
  private readonly loop: Loop;

  constructor(
    private readonly senders: SenderStore,
    private readonly faultOf: () => string | undefined,
    log: Logger,
  ) {
    this.loop = new Loop("sender's status", () => this.declare(), log);
  }

  /** Whether this process cannot send, and another can. */
  get shouldStandAside(): boolean {
    return this.faultOf() !== undefined && this.hasFitPeer;
  }

  changed(): void {
    this.loop.wake();
  }

  async stop(): Promise<void> {
    await this.loop.stop();
    // Without the database, the declaration lapses.
    await this.senders.withdraw().catch(() => undefined);
  }

  private async declare(): Promise<number> {
    this.hasFitPeer = await this.senders.declare(this.faultOf());
    return DECLARE_EVERY_MS;
  }
}
