import { z } from 'zod';
import type { Database } from '../../db/database.js';
import type { Role } from '../../domain/role.js';
import type { Egress } from '../../egress/egress.js';
import type { TemporalLink } from '../../temporal/link.js';
import type { DeliveryWorker } from '../../temporal/worker.js';

const upOrDown = z.enum(['up', 'down']);

export const readinessReply = z.object({
  ready: z.boolean(),
  postgres: upOrDown,
  temporal: z.enum(['up', 'down', 'not_set_up']),
  worker: upOrDown.optional(),
  resolver: upOrDown.optional(),
});
export type ReadinessReply = z.output<typeof readinessReply>;

export class Readiness {
  constructor(
    private readonly role: Role,
    private readonly db: Database,
    private readonly link: TemporalLink,
    private readonly worker: DeliveryWorker | undefined,
    private readonly egress: Egress,
  ) {}

  /** An API needs only PostgreSQL to accept reports, so it stays ready while Temporal or DNS is down. */
  async check(): Promise<ReadinessReply> {
    const [hasDatabase, temporal] = await Promise.all([this.db.isUp(), this.link.state()]);
    const resolver = this.worker && this.egress.resolverState;
    const canDeliver = temporal === 'up' && this.worker?.isRunning === true && resolver === 'up';
    return {
      ready: hasDatabase && (this.role !== 'worker' || canDeliver),
      postgres: hasDatabase ? 'up' : 'down',
      temporal,
      worker: this.worker && (this.worker.isRunning ? 'up' : 'down'),
      resolver,
    };
  }
}
