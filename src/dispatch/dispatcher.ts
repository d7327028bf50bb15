import type { AttemptStore } from '../db/queue/attempt-store.js';
import type { TurnStore } from '../db/queue/turn-store.js';
import type { Turn } from '../domain/delivery.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';
import { allOrAWhile } from './loop.js';

/** The next turns are claimed when Temporal has taken these, so a backlog stays in PostgreSQL. */
const BATCH = 16;
/** A start that takes longer goes on by itself, and keeps no other waiting. */
const WAIT_FOR_STARTS_MS = 500;
/** In case an announcement is lost. */
const LONGEST_REST_MS = 1_000;

export interface DispatcherDependencies {
  turns: TurnStore;
  attempts: AttemptStore;
  link: TemporalLink;
  workflows: DeliveryWorkflows;
  onFailure: (error: unknown) => void;
}

/** Takes queued deliveries in turn, and gets their workflows going. */
export class Dispatcher {
  private readonly starting = new Set<Promise<void>>();
  /** Whether a start has failed, or is slow, since Temporal was last known to be up. */
  private isInDoubt = false;

  constructor(private readonly uses: DispatcherDependencies) {}

  /** Returns how long to rest before the next step. */
  async step(): Promise<number> {
    await this.requireTemporal();
    const { turns, restMs } = await this.uses.turns.claim(BATCH);
    await allOrAWhile(
      turns.map((turn) => this.track(this.dispatch(turn))),
      WAIT_FOR_STARTS_MS,
    );
    return Math.min(restMs, LONGEST_REST_MS);
  }

  /** Waits for the starts under way. */
  async drain(): Promise<void> {
    await Promise.all(this.starting);
  }

  private async requireTemporal(): Promise<void> {
    const { link } = this.uses;
    await link.ready();
    if ((this.isInDoubt || this.starting.size >= BATCH) && (await link.state()) !== 'up') {
      throw new Error('Temporal does not answer');
    }
    this.isInDoubt = false;
  }

  private async dispatch(turn: Turn): Promise<void> {
    const { turns, attempts, workflows } = this.uses;
    try {
      if ((await workflows.giveTurn(turn)) === 'stopped_by_operator') await attempts.cancel(turn.id);
    } catch (error) {
      this.isInDoubt = true;
      await turns.giveBackUnused(turn);
      throw error;
    }
  }

  private track(start: Promise<void>): Promise<void> {
    const tracked = start.catch(this.uses.onFailure).finally(() => this.starting.delete(tracked));
    this.starting.add(tracked);
    return tracked;
  }
}
