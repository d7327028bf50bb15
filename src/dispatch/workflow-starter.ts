import type { Stores } from '../db/stores.js';
import type { Lease } from '../domain/delivery.js';
import type { DeliveryWorkflows } from '../temporal/delivery-workflows.js';
import type { TemporalLink } from '../temporal/link.js';

/** If this many starts are under way, Temporal is slow or down. */
export const STARTS_AT_ONCE = 16;

export interface StarterDependencies {
  stores: Pick<Stores, 'leases' | 'cancellations'>;
  link: TemporalLink;
  workflows: DeliveryWorkflows;
  onFailure: (error: unknown) => void;
}

/** Starts or signals the workflows of leased jobs, and tracks whether Temporal can take more. */
export class WorkflowStarter {
  private readonly starting = new Set<Promise<void>>();
  /** True until Temporal is known to be up, and again after a start fails. */
  private isInDoubt = true;
  private checking?: Promise<void>;

  constructor(private readonly uses: StarterDependencies) {}

  /** Temporal's last known state. Unless that is `up`, reading it also starts a check in the background. */
  get state(): 'up' | 'busy' | 'down' {
    const isBusy = this.starting.size >= STARTS_AT_ONCE;
    if (this.isInDoubt || isBusy) this.requireTemporal().catch(() => undefined);
    return this.isInDoubt ? 'down' : isBusy ? 'busy' : 'up';
  }

  requireTemporal(): Promise<void> {
    return (this.checking ??= this.check().finally(() => (this.checking = undefined)));
  }

  /** Never rejects. A lease that cannot be used is given back. */
  start(lease: Lease): Promise<void> {
    const started = this.giveTurn(lease)
      .catch(this.uses.onFailure)
      .finally(() => this.starting.delete(started));
    this.starting.add(started);
    return started;
  }

  async drain(): Promise<void> {
    await Promise.all(this.starting);
  }

  private async check(): Promise<void> {
    const { link } = this.uses;
    await link.ready();
    if (this.isInDoubt || this.starting.size >= STARTS_AT_ONCE)
      this.isInDoubt = (await link.state()) !== 'up';
    if (this.isInDoubt) throw new Error('Temporal does not answer');
  }

  private async giveTurn(lease: Lease): Promise<void> {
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
}
