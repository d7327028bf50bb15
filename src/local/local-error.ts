/** A failure to find, install or run a local server. Its message can be shown to a user unchanged. */
export class LocalError extends Error {
  override readonly name = 'LocalError';
}

/** Node's own errors fail `instanceof Error` inside a VM context, so these two functions check the shape instead. */
export function codeOf(error: unknown): unknown {
  return (error as { code?: unknown } | undefined)?.code;
}

export function messageOf(error: unknown): string {
  return (error as { message?: string } | undefined)?.message ?? String(error);
}

/** Runs `work`, and turns any other kind of failure into a `LocalError` that begins with `what`. */
export async function explaining<T>(what: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    throw cause instanceof LocalError ? cause : new LocalError(`${what}: ${messageOf(cause)}`, { cause });
  }
}
