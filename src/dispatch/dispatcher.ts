import type { AttemptStore } from '../db/queue/attempt-store.js';
import type { TurnStore } from '../db/queue/turn-store.js';
import type { Turn } from '../domain/delivery.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';

/** The next turns are claimed only when Temporal has taken these, so a backlog stays in PostgreSQL. */
const BATCH = 16;
/** Nothing announces the end of a send, so a queue that waits for room under the caps is polled. */
const REST_WHILE_CAPPED_MS = 50;
const REST_WHILE_IDLE_MS = 1_000;

/** Takes queued deliveries in turn, and gets their workflows going. */
export class Dispatcher {
  private lastAccount = '';

  constructor(
    private readonly turns: TurnStore,
    private readonly attempts: AttemptStore,
    private readonly link: TemporalLink,
    private readonly workflows: DeliveryWorkflows,
  ) {}

  /** Returns how long to rest before the next step. */
  async step(): Promise<number> {
    await this.link.ready();
    const turns = await this.turns.claim(this.lastAccount, BATCH);
    this.lastAccount = turns.at(-1)?.accountId ?? this.lastAccount;

    const results = await Promise.allSettled(turns.map((turn) => this.dispatch(turn)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;

    if (turns.length === BATCH) return 0;
    return turns.length > 0 || (await this.turns.anyQueued()) ? REST_WHILE_CAPPED_MS : REST_WHILE_IDLE_MS;
  }

  private async dispatch(turn: Turn): Promise<void> {
    const result = await this.workflows.giveTurn(turn).catch(async (error: unknown) => {
      await this.turns.giveBack(turn);
      throw error;
    });
    if (result === 'stopped_by_operator') await this.attempts.cancel(turn.id);
  }
}
