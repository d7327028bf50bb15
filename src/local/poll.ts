import { setTimeout } from 'node:timers/promises';

/** Calls `check` until it returns true or the time is up, and returns its last result. A throw ends the wait. */
export async function poll(check: () => Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await check())) {
    if (performance.now() > deadline) return false;
    await setTimeout(50);
  }
  return true;
}
