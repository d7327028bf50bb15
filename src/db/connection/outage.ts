import pg from 'pg';
import {
  QueryFailedError,
  QueryRunnerAlreadyReleasedError,
  QueryRunnerProviderAlreadyReleasedError,
} from 'typeorm';

export type DatabaseState = 'up' | 'unreachable' | 'read_only' | 'disk_full';

export class DatabaseUnavailableError extends Error {
  override readonly name: string = 'DatabaseUnavailableError';

  constructor(cause: unknown, message = 'The database is unavailable') {
    super(message, { cause });
  }

  get state(): Exclude<DatabaseState, 'up'> {
    const { code } = (this.cause ?? {}) as { code?: string };
    if (code === '53100') return 'disk_full';
    return code === '25006' ? 'read_only' : 'unreachable';
  }
}

/** A call waited too long and changed nothing. As with an outage, the caller should try again later. */
export class DatabaseBusyError extends DatabaseUnavailableError {
  override readonly name = 'DatabaseBusyError';

  constructor(waitedFor: 'connection' | 'lock') {
    super(undefined, `Waited too long for a database ${waitedFor} that other work holds`);
  }
}

/**
 * SQLSTATEs that describe the server, not the statement: connection (08), read-only (25006), a session timed
 * out (25P03), login (28), no such database (3D), a full disk and other resources (53), shut down
 * (57P) and system errors (58).
 */
const OUTAGE_STATE = /^(08|25006|25P03|28|3D|53|57P|58)/;
const PROTOCOL_VIOLATION = '08P01';

/** A serialisation failure and a deadlock. */
const CONFLICT_STATES = ['40001', '40P01'];

/**
 * Use this only on errors from the driver. It reports a lost connection as a plain `Error`, which our own bugs also
 * throw.
 */
export function isDriverOutage(error: unknown): boolean {
  if (!(error instanceof pg.DatabaseError))
    return ['Error', 'AggregateError'].includes((error as Error).name);
  // From PostgreSQL, which names a routine, this code means a wrong number of parameters. From a pooler it means that
  // the server is down.
  if (error.code === PROTOCOL_VIOLATION) return error.routine === undefined;
  return OUTAGE_STATE.test(error.code ?? '');
}

/** Whether an error from any source reports an outage. */
export function isOutage(error: unknown): boolean {
  if (error instanceof DatabaseUnavailableError) return !(error instanceof DatabaseBusyError);
  if (error instanceof QueryFailedError) return isDriverOutage(error.driverError);
  // TypeORM releases a runner whose connection breaks.
  return (
    error instanceof QueryRunnerAlreadyReleasedError ||
    error instanceof QueryRunnerProviderAlreadyReleasedError
  );
}

/** PostgreSQL rolled the whole transaction back so that another could go on. */
export function isConflict(error: unknown): boolean {
  return CONFLICT_STATES.includes(codeOf(error));
}

export function isLockTimeout(error: unknown): boolean {
  return codeOf(error) === '55P03';
}

/** An earlier statement of the transaction has failed. */
export const isAfterFailure = (error: unknown): boolean => codeOf(error) === '25P02';

/** PostgreSQL is up, but has cancelled one statement. */
export function isStatementTimeout(error: unknown): boolean {
  return codeOf(error) === '57014';
}

function codeOf(error: unknown): string {
  const cause: unknown = error instanceof QueryFailedError ? error.driverError : error;
  return (cause instanceof pg.DatabaseError && cause.code) || '';
}
