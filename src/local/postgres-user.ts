import { lchown, readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { LocalError } from './local-error.js';
import { run } from './programs.js';
import type { Program, User } from './tether.js';

/**
 * Chooses the user for PostgreSQL, which refuses to run as root. For root, that is the owner of the existing data, or
 * else `nobody`. Other users run it as themselves, and get undefined. Only on Linux can another user be given access to
 * a folder inside a private one.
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
 * Makes `user` the owner of `folder`, and returns the path by which that user's program reaches it. The path goes
 * through an inherited descriptor, so the user needs no access to the parent folders.
 */
export async function handOver(
  folder: string,
  user: User | undefined,
): Promise<{ path: string; access: Pick<Program, 'user' | 'folder'> }> {
  if (!user) return { path: folder, access: {} };
  if ((await stat(folder)).uid === 0) await chownTree(folder, user);
  return { path: '/proc/self/fd/3', access: { user, folder } };
}

/** Changes the folder itself last, so that an interrupted change is repeated. Links are not followed. */
async function chownTree(folder: string, user: User): Promise<void> {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    await (entry.isDirectory() ? chownTree(path, user) : lchown(path, user.uid, user.gid));
  }
  await lchown(folder, user.uid, user.gid);
}
