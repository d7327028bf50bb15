import { chmod, mkdir, readdir, stat } from 'node:fs/promises';
import { explaining, LocalError } from '../../local/local-error.js';
import { STATE_FILE } from './state.js';

const OWNER_ONLY = 0o700;
const GROUP_AND_OTHERS = 0o077;
/** The sticky bit marks a folder that users share, such as `/tmp`. */
const STICKY = 0o1000;

/** What a folder may hold before its first start has finished. */
const LEFTOVERS = ['.lock', '.gitignore', `${STATE_FILE}.new`, 'lost+found'];

/**
 * Creates `dataDir`, or restricts the existing folder, so that only its owner can read it. An unrestricted folder that
 * serves another purpose is refused, because restricting it would lock other users out of their files.
 */
export function makePrivateFolder(dataDir: string): Promise<void> {
  return explaining(`Cannot close ${dataDir} to other users`, async () => {
    await mkdir(dataDir, { recursive: true, mode: OWNER_ONLY });
    const { mode } = await stat(dataDir);
    if (!(mode & GROUP_AND_OTHERS)) return;
    const names = await readdir(dataDir);
    const isOurs = names.includes(STATE_FILE) || names.every((name) => LEFTOVERS.includes(name));
    if (!isOurs || mode & STICKY) {
      throw new LocalError(
        `${dataDir} is open to other users and has other uses. Give --data-dir a folder of its own.`,
      );
    }
    await chmod(dataDir, OWNER_ONLY);
  });
}
