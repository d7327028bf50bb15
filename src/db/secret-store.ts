import type { Database } from './database.js';

export interface SealedSecret {
  receiverId: string;
  sealed: string;
}

const SECRETS = `(
  SELECT id AS "receiverId", unnest(ARRAY[sealed_secret, previous_sealed_secret]) AS sealed FROM receivers
) secrets`;

/** The sealed secrets of all accounts, for checking and changing the encryption key. */
export class SecretStore {
  constructor(private readonly db: Database) {}

  async keyIdsInUse(): Promise<string[]> {
    const rows = await this.db.query<{ id: string }>(
      `SELECT DISTINCT split_part(sealed, '.', 2) AS id FROM ${SECRETS} WHERE sealed IS NOT NULL`,
    );
    return rows.map(({ id }) => id);
  }

  notSealedWith(keyId: string, limit: number): Promise<SealedSecret[]> {
    return this.db.query(`SELECT * FROM ${SECRETS} WHERE split_part(sealed, '.', 2) <> $1 LIMIT $2`, [
      keyId,
      limit,
    ]);
  }

  /** Changes nothing if the secret has changed since it was read. */
  async reseal({ receiverId, sealed }: SealedSecret, resealed: string): Promise<void> {
    await this.db.query(
      `UPDATE receivers SET sealed_secret = replace(sealed_secret, $2, $3),
         previous_sealed_secret = replace(previous_sealed_secret, $2, $3)
       WHERE id = $1`,
      [receiverId, sealed, resealed],
    );
  }
}
