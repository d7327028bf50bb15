import pg from 'pg';
import { QueryFailedError, QueryRunnerAlreadyReleasedError } from 'typeorm';

export class DatabaseUnavailableError extends Error {
  override readonly name = 'DatabaseUnavailableError';

  constructor(cause: unknown) {
    super('The database is unavailable', { cause });
  }
}

/**
 * SQLSTATEs that describe the server, not the statement: connection (08), a read-only standby (25006), a session
 * timed out (25P03), login (28), no such database (3D), rolled back (40), resources (53), shut down or timed
 * out (57) and system errors (58).
 */
const OUTAGE_STATE = /^(08|25006|25P03|28|3D|40|53|57|58)/;

/** Tells an outage, which is worth trying again, from a mistake in our own code or a refusal. */
export function isOutage(error: unknown): boolean {
  const cause: unknown = error instanceof QueryFailedError ? error.driverError : error;
  if (cause instanceof pg.DatabaseError) return OUTAGE_STATE.test(cause.code ?? '');
  if (cause instanceof QueryRunnerAlreadyReleasedError) return true;
  // The driver and the socket report a lost connection with an error of no special class.
  return ['Error', 'AggregateError'].includes((cause as Error).name);
}
