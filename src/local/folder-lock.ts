import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import lockfile from 'proper-lockfile';
import { codeOf, explaining, LocalError } from './local-error.js';
import { poll } from './poll.js';

/** A holder touches its lock every second. One left untouched this long has no holder. */
const STALE_MS = 4_000;

/**
 * Takes `dir` for this process alone, creating it if need be, and returns the function that gives it back.
 * Waits `waitMs` for another holder; the default just outlasts the lock of one that was killed.
 */
export function lockFolder(dir: string, waitMs = STALE_MS + 2_000): Promise<() => Promise<void>> {
  return explaining(`Cannot lock ${dir}`, async () => {
    await mkdir(dir, { recursive: true });
    let release: (() => Promise<void>) | undefined;
    await poll(async () => (release = await tryLock(dir)) !== undefined, waitMs);
    if (!release) throw new LocalError(`${dir} is in use by another process. Stop that one first.`);
    return release;
  });
}

async function tryLock(dir: string): Promise<(() => Promise<void>) | undefined> {
  let held = true;
  try {
    const release = await lockfile.lock(dir, {
      lockfilePath: join(dir, '.lock'),
      stale: STALE_MS,
      update: 1_000,
      // The default throws from a timer, which would crash a holder whose folder was deleted.
      onCompromised: () => (held = false),
    });
    return async () => {
      if (!held) return;
      held = false;
      await release();
    };
  } catch (error) {
    if (codeOf(error) === 'ELOCKED') return undefined;
    throw error;
  }
}
