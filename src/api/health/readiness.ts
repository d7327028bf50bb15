import { z } from 'zod';
import type { Database } from '../../db/connection/database.js';
import type { DatabaseState } from '../../db/connection/outage.js';
import type { FirstAttempt, Role } from '../../domain/role.js';
import type { Egress } from '../../egress/egress.js';
import type { TemporalLink, TemporalState } from '../../temporal/link.js';
import type { DeliveryWorker } from '../../temporal/worker.js';
import { Probe } from './probe.js';

const upOrDown = z.enum(['up', 'down']);

export const readinessReply = z.object({
  ready: z.boolean(),
  postgres: upOrDown,
  postgres_fault: z.enum(['unreachable', 'read_only', 'disk_full']).optional(),
  temporal: z.enum(['up', 'down', 'not_set_up']),
  worker: upOrDown.optional(),
  resolver: upOrDown.optional(),
});
export type ReadinessReply = z.output<typeof readinessReply>;

/** Dependencies are also checked in the background, so the last known state is recent when one of them hangs. */
const CHECK_INTERVAL_MS = 2_000;

export class Readiness {
  private readonly postgres: Probe<DatabaseState>;
  private readonly temporal: Probe<TemporalState>;
  private readonly timer = setInterval(() => void this.check(), CHECK_INTERVAL_MS).unref();

  constructor(
    private readonly process: { role: Role; firstAttempt: FirstAttempt },
    db: Database,
    link: TemporalLink,
    private readonly worker: DeliveryWorker | undefined,
    private readonly egress: Egress,
  ) {
    this.postgres = new Probe(() => db.state(), 'unreachable');
    this.temporal = new Probe(() => link.state(), 'down');
    void this.check();
  }

  /** An API process needs only PostgreSQL to accept reports, so it stays ready while Temporal or DNS is down. */
  async check(): Promise<ReadinessReply> {
    const [postgres, temporal] = await Promise.all([this.postgres.read(), this.temporal.read()]);
    const resolver = this.worker && this.egress.resolverState;
    const runsWorkflows = temporal === 'up' && this.worker?.isRunning === true;
    const canDeliver = resolver === 'up' && (runsWorkflows || this.process.firstAttempt === 'direct');
    return {
      ready: postgres === 'up' && (this.process.role !== 'worker' || canDeliver),
      ...(postgres === 'up' ? { postgres } : { postgres: 'down', postgres_fault: postgres }),
      temporal,
      worker: this.worker && (this.worker.isRunning ? 'up' : 'down'),
      resolver,
    };
  }

  close(): void {
    clearInterval(this.timer);
  }
}
