import type { Stores } from '../db/stores.js';
import type { Lease } from '../domain/delivery.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';
import { allOrAWhile } from './loop.js';

/** The next leases are claimed when Temporal has taken these, so a backlog stays in PostgreSQL. */
const BATCH = 16;
/** A start that takes longer goes on by itself, and keeps no other waiting. */
const WAIT_FOR_STARTS_MS = 500;
/** In case an announcement is lost. */
const LONGEST_REST_MS = 1_000;

export interface DispatcherDependencies {
  stores: Pick<Stores, 'claims' | 'leases' | 'cancellations'>;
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
    const { leases, restMs } = await this.uses.stores.claims.claim(BATCH);
    await allOrAWhile(
      leases.map((lease) => this.track(this.dispatch(lease))),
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

  private async dispatch(lease: Lease): Promise<void> {
    const { stores, workflows } = this.uses;
    try {
      if ((await workflows.giveTurn(lease)) === 'stopped_by_operator')
        await stores.cancellations.cancelStopped(lease.id);
    } catch (error) {
      this.isInDoubt = true;
      await stores.leases.giveBackUnused(lease);
      throw error;
    }
  }

  private track(start: Promise<void>): Promise<void> {
    const tracked = start.catch(this.uses.onFailure).finally(() => this.starting.delete(tracked));
    this.starting.add(tracked);
    return tracked;
  }
}
