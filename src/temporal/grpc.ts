import { isGrpcServiceError } from '@temporalio/client';
import type { NativeConnection } from '@temporalio/worker';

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

/** Looks through the client's own errors to the gRPC status that caused them. */
export function hasCode(error: unknown, ...codes: number[]): boolean {
  const cause = error instanceof Error && !isGrpcServiceError(error) ? error.cause : error;
  return isGrpcServiceError(cause) && codes.includes(cause.code);
}

/** Bounds the whole wait. The connection's own deadline bounds one try, and it makes several. */
export async function within<T>(
  ms: number,
  connection: NativeConnection,
  work: () => Promise<T>,
): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new NoAnswerError(`Temporal gave no answer in ${ms} ms`)), ms);
  });
  try {
    return await Promise.race([connection.withDeadline(Date.now() + ms, work), late]);
  } finally {
    clearTimeout(timer);
  }
}
