import { type DestinationStream, type Logger, pino } from 'pino';
import type { AuditLine } from '../domain/audit.js';

export type { Logger };

/** What a controller asks Nest for, to get the logger. */
export const LOG = Symbol('log');

/** Drivers hang query parameters and rows on their errors, so only these fields of one are ever logged. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  const { name, message, stack, cause, code } = error as NodeJS.ErrnoException;
  return { name, message, code, stack, cause: cause instanceof Error ? cause.message : undefined };
}

/** One JSON object a line, on standard output unless told otherwise. */
export function createLogger(level: string, destination?: DestinationStream): Logger {
  return pino(
    {
      level,
      timestamp: pino.stdTimeFunctions.isoTime,
      formatters: { level: (label) => ({ level: label }) },
      serializers: { err: describeError },
    },
    destination,
  );
}

/** The audit log's lines are written whatever the log's level, since a restore depends on them. */
export function auditLinesTo(log: Logger): (line: AuditLine) => void {
  const always = log.child({}, { level: 'info' });
  return (line) => always.info(line, 'action' in line ? 'trail' : 'trail position');
}
