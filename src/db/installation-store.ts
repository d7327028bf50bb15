import type { Database } from './connection/database.js';

export class InstallationStore {
  constructor(private readonly db: Database) {}

  /** Identifies this database. Copies of the database have the same id. */
  async id(): Promise<string> {
    const [row] = await this.db.query<{ id: string }>('SELECT id FROM installation');
    if (!row) throw new Error('The table installation is empty. Restore its one row from a backup.');
    return row.id;
  }
}
