import { setTimeout } from 'node:timers/promises';

/** Runs `check` until it stops throwing, and returns its result. At the deadline its last error is thrown. */
export async function eventually<T>(check: () => T | Promise<T>, timeoutMs = 45_000): Promise<T> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() > deadline) throw error;
      // Slow enough that polling the API stays within an account's rate limit.
      await setTimeout(60);
    }
  }
}
