import { setTimeout } from 'node:timers/promises';

/** Asks until `check` says yes, or until the time is up; returns its last answer. A throw ends the wait. */
export async function poll(check: () => Promise<boolean>, timeoutMs: number): Promise<boolean> {
  const deadline = performance.now() + timeoutMs;
  while (!(await check())) {
    if (performance.now() > deadline) return false;
    await setTimeout(50);
  }
  return true;
}
