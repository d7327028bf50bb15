import { type DestinationStream, type Logger, pino } from 'pino';
import type { AuditLine } from '../domain/audit.js';

export type { Logger };

/** The Nest injection token for the logger. */
export const LOG = Symbol('log');

/** Drivers attach query parameters and rows to their errors, so only these fields of an error are logged. */
function describeError(error: unknown): object {
  if (!(error instanceof Error)) return { message: String(error) };
  const { name, message, stack, cause, code } = error as NodeJS.ErrnoException;
  return { name, message, code, stack, cause: cause instanceof Error ? cause.message : undefined };
}

/** Writes one JSON object per line, by default to standard output. */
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

/** Audit lines are written at every log level, because a restore depends on them. */
export function auditLinesTo(log: Logger): (line: AuditLine) => void {
  const always = log.child({}, { level: 'info' });
  return (line) => always.info(line, 'action' in line ? 'trail' : 'trail position');
}
