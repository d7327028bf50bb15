import { isGrpcServiceError } from '@temporalio/client';
import type { NativeConnection } from '@temporalio/worker';
import pTimeout from 'p-timeout';

export const GRPC = {
  invalidArgument: 3,
  deadlineExceeded: 4,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  unavailable: 14,
  unauthenticated: 16,
};

export class NoAnswerError extends Error {
  override readonly name = 'NoAnswerError';
}

/** Checks the gRPC status of an error, or of its cause if the client wrapped it. */
export function hasCode(error: unknown, ...codes: number[]): boolean {
  const cause = error instanceof Error && !isGrpcServiceError(error) ? error.cause : error;
  return isGrpcServiceError(cause) && codes.includes(cause.code);
}

/** Limits the total wait. The connection's own deadline limits only one try, and the connection retries. */
export async function within<T>(
  ms: number,
  connection: NativeConnection,
  work: () => Promise<T>,
): Promise<T> {
  return pTimeout(connection.withDeadline(Date.now() + ms, work), {
    milliseconds: ms,
    message: new NoAnswerError(`Temporal gave no answer in ${ms} ms`),
  });
}
