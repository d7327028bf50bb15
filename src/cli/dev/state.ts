import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { UserError } from '#receiver/cli/user-error.js';

const stateSchema = z.object({
  format: z.literal(1),
  platformToken: z.string(),
  operatorToken: z.string(),
  encryptionKey: z.string(),
  apiKey: z.string().optional(),
  receiver: z.object({ id: z.string(), port: z.int(), secret: z.string() }).optional(),
});

/** What `dev` generated, kept in its data folder from one start to the next. */
export type DevState = z.output<typeof stateSchema>;

export const STATE_FILE = 'dev.json';

const fileIn = (dataDir: string): string => join(dataDir, STATE_FILE);

export async function saveState(dataDir: string, state: DevState): Promise<void> {
  const draft = `${fileIn(dataDir)}.new`;
  await writeFile(draft, JSON.stringify(state, null, 2), { mode: 0o600, flush: true });
  await rename(draft, fileIn(dataDir));
}

export async function loadState(dataDir: string): Promise<DevState> {
  const file = fileIn(dataDir);
  if (!existsSync(file)) {
    await writeFile(join(dataDir, '.gitignore'), '*\n', { flag: 'wx' }).catch(() => undefined);
    await saveState(dataDir, {
      format: 1,
      platformToken: randomBytes(24).toString('hex'),
      operatorToken: randomBytes(24).toString('hex'),
      encryptionKey: randomBytes(32).toString('base64'),
    });
  }
  const text = await readFile(file, 'utf8');
  try {
    return stateSchema.parse(JSON.parse(text));
  } catch {
    throw new UserError(`${file} is damaged. Restore it, or delete its folder to start afresh.`);
  }
}
