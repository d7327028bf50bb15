import { lchown, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { LocalError } from './local-error.js';
import { run } from './programs.js';
import type { Program, User } from './tether.js';

/**
 * Who runs PostgreSQL, which refuses root. Root uses the owner of existing data, and otherwise `nobody`.
 * Anyone else runs it as themselves, and gets nothing. Only Linux can lead another user into a closed folder.
 */
export async function postgresUser(cluster: string): Promise<User | undefined> {
  if (process.getuid?.() !== 0) return undefined;
  if (process.platform !== 'linux') {
    throw new LocalError(
      'PostgreSQL cannot be started by root on this system. Run this as an ordinary user.',
    );
  }
  const owner = await stat(cluster).catch(() => undefined);
  if (owner && owner.uid !== 0) return { uid: owner.uid, gid: owner.gid };
  const id = async (flag: string): Promise<number> => Number((await run('id', [flag, 'nobody'])).stdout);
  return { uid: await id('-u'), gid: await id('-g') };
}

/**
 * Gives `folder` to `user`, and returns the path by which that user's program reaches it. The path goes
 * through an inherited descriptor, so the folders above may stay closed to that user.
 */
export async function handOver(
  folder: string,
  user: User | undefined,
): Promise<{ path: string; access: Pick<Program, 'user' | 'folder'> }> {
  if (!user) return { path: folder, access: {} };
  if ((await stat(folder)).uid === 0) await chownTree(folder, user);
  return { path: '/proc/self/fd/3', access: { user, folder } };
}

/** The folder itself goes last, so that an interrupted change is made again. Links are not followed. */
async function chownTree(folder: string, user: User): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    await (entry.isDirectory() ? chownTree(path, user) : lchown(path, user.uid, user.gid));
  }
  await lchown(folder, user.uid, user.gid);
}
