import { type ArgumentsHost, Catch, type ExceptionFilter, HttpException } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import {
  DatabaseBusyError,
  DatabaseUnavailableError,
  isStatementTimeout,
} from '../../db/connection/outage.js';
import { Problem } from '../../domain/problem.js';
import type { Logger } from '../../telemetry/logger.js';

export const PROBLEM_JSON = 'application/problem+json';

const WARN_EVERY_MS = 5_000;

export function sendProblem(reply: FastifyReply, problem: Problem): void {
  const { retryAfterSeconds } = problem.extras;
  if (retryAfterSeconds) reply.header('Retry-After', retryAfterSeconds);
  if (problem.status === 401) reply.header('WWW-Authenticate', 'Bearer');
  // Keep the connection open. Otherwise a client that is still sending would see a broken pipe instead of this reply.
  if (problem.status === 413 || problem.code === 'overloaded') reply.removeHeader('connection');
  // Send a Buffer. For a string, Fastify would add a charset, which this media type does not define.
  void reply
    .status(problem.status)
    .type(PROBLEM_JSON)
    .send(Buffer.from(JSON.stringify(problem)));
}

/** Converts an error from Nest or Fastify to our own error format. */
function problemOfStatus(status: number): Problem {
  return status === 404
    ? new Problem('not_found', 'No route has this path. They are listed at /docs.')
    : new Problem('bad_request', 'Check the path, the headers and the length of the body.');
}

@Catch()
export class ProblemFilter implements ExceptionFilter {
  private readonly warnedAt = new Map<string, number>();

  constructor(private readonly log: Logger) {}

  catch(error: unknown, host: ArgumentsHost): void {
    const reply = host.switchToHttp().getResponse<FastifyReply>();
    sendProblem(reply, this.problemOf(error, reply));
  }

  private warnSeldom(fields: object, message: string): void {
    if (performance.now() - (this.warnedAt.get(message) ?? -Infinity) <= WARN_EVERY_MS) return;
    this.warnedAt.set(message, performance.now());
    this.log.warn(fields, message);
  }

  private problemOf(err: unknown, reply: FastifyReply): Problem {
    if (err instanceof Problem) return err;
    if (err instanceof HttpException && err.getStatus() < 500) return problemOfStatus(err.getStatus());
    const fields = { err, route: reply.request.routeOptions.url, request_id: reply.request.id };
    if (err instanceof DatabaseBusyError) {
      this.warnSeldom(fields, 'A request waited too long for its turn at the database');
      return new Problem('overloaded', 'The service is busy. Send the same request again shortly.', {
        retryAfterSeconds: 2,
      });
    }
    if (err instanceof DatabaseUnavailableError) {
      this.warnSeldom(fields, 'Answering 503');
      return new Problem('database_unavailable', 'Send the same request again shortly.', {
        retryAfterSeconds: 5,
      });
    }
    if (isStatementTimeout(err)) {
      this.log.error(fields, 'A statement took too long, though the database is up');
      return new Problem('overloaded', 'This took too long. Send the same request again shortly.', {
        retryAfterSeconds: 5,
      });
    }
    this.log.error(fields, 'A request failed');
    return new Problem('internal_error', "This is the service's fault, and it has been logged. Try again.");
  }
}
