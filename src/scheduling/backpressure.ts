/**
 * Workers take workflows in the order in which they were started. If a backlog's workflows were all started at once, a new
 * event would wait behind them. So while the service is busy, a backlog gets leases only as fast as workers begin them.
 */
import type { Moment, Next } from './order.js';

/** The service is congested when this many sends are under way and this many leases wait for a worker. */
const CONGESTED = { sends: 64, starting: 2 };
/** A job that has waited longer than this belongs to a backlog. */
const BACKLOG_AFTER_MS = 1_000;

/** Nothing announces that a worker has begun a workflow, so a congested dispatcher polls. */
export const CONGESTED_SLEEP_MS = 50;

/** `starting` is the number of leases that wait for a worker, per sending process. */
export function isCongested({ startsWorkflows = false, load }: Moment, starting: number): boolean {
  return startsWorkflows && load.total >= CONGESTED.sends && starting >= CONGESTED.starting;
}

export function isBacklog(next: Next | undefined, now: number): boolean {
  return next !== undefined && next.lane !== 'test' && next.job.availableAt < now - BACKLOG_AFTER_MS;
}
