import { migrate } from '../db/migrate.js';
import { type Environment, readVariables } from './settings.js';
import { UserError } from './user-error.js';
import { VARIABLES } from './variables.js';

/** The first use of the database, and so the place to say that it cannot be reached. */
export async function applyMigrations(databaseUrl: string): Promise<string[]> {
  try {
    return await migrate(databaseUrl);
  } catch (error) {
    const { message, code = '' } = error as NodeJS.ErrnoException;
    throw new UserError(`DATABASE_URL: could not bring the database up to date: ${message || code}`);
  }
}

export async function migrateCommand(env: Environment): Promise<void> {
  const { DATABASE_URL } = readVariables(VARIABLES.pick({ DATABASE_URL: true }), env);
  const applied = await applyMigrations(DATABASE_URL);
  console.log(applied.length > 0 ? `Applied ${applied.join(', ')}.` : 'The database is up to date.');
}
