import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import lockfile from 'proper-lockfile';
import { codeOf, explaining, LocalError } from './local-error.js';
import { poll } from './poll.js';

/** A holder touches its lock every second. A lock that is untouched for this long has no holder. */
const STALE_MS = 4_000;

/**
 * Locks `dir`, creating it if needed, and returns the function that unlocks it. Waits `waitMs` for another holder. The
 * default wait is just long enough for the lock of a killed process to expire.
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
