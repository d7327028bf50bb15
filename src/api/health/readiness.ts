import { z } from 'zod';
import type { Database } from '../../db/database.js';
import type { Role } from '../../domain/role.js';
import type { TemporalLink } from '../../temporal/link.js';
import type { DeliveryWorker } from '../../temporal/worker.js';

const upOrDown = z.enum(['up', 'down']);

export const readinessReply = z.object({
  ready: z.boolean(),
  postgres: upOrDown,
  temporal: z.enum(['up', 'down', 'not_set_up']),
  worker: upOrDown.optional(),
});
export type ReadinessReply = z.output<typeof readinessReply>;

export class Readiness {
  constructor(
    private readonly role: Role,
    private readonly db: Database,
    private readonly link: TemporalLink,
    private readonly worker: DeliveryWorker | undefined,
  ) {}

  /** An API needs only PostgreSQL to accept reports, so it stays ready while Temporal is down. */
  async check(): Promise<ReadinessReply> {
    const [hasDatabase, temporal] = await Promise.all([this.db.isUp(), this.link.state()]);
    const canDeliver = temporal === 'up' && this.worker?.isRunning === true;
    return {
      ready: hasDatabase && (this.role !== 'worker' || canDeliver),
      postgres: hasDatabase ? 'up' : 'down',
      temporal,
      worker: this.worker && (this.worker.isRunning ? 'up' : 'down'),
    };
  }
}
