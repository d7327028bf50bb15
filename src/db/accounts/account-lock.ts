/**
 * The one order among all that touches an account. Whatever adds to it shares its lock. Whatever changes who is owed
 * its runs, an erasure above all, has the lock alone, in a transaction that is sent whole. The lock comes first in its
 * transaction and is a statement of its own, so that those after it see what its last holder committed.
 */
import type { Actor } from '../../domain/audit.js';
import { accountErased, Problem } from '../../domain/problem.js';
import type { Database, Session } from '../connection/database.js';
import { type Bound, statement } from '../statement.js';

/** As many locks as PostgreSQL's table by default has room for in each transaction. */
export const ACCOUNTS_IN_A_TRANSACTION = 64;

/** Each account has a lock of its own: the hash has 64 bits. */
const lockOf = (id: string): string => `hashtextextended(${id}, hashtext('olesa-accounts'))`;

const SHARE_LOCKS = `
  SELECT pg_advisory_xact_lock_shared(lock)
  FROM (SELECT DISTINCT ${lockOf('id')} AS lock FROM unnest($1::text[]) id ORDER BY lock) in_order`;

const TRY_TO_SHARE_LOCKS = `
  SELECT set_config('olesa.locked_accounts', coalesce(array_agg(id), '{}')::text, true)::text[] AS locked
  FROM unnest($1::text[]) id WHERE NOT pg_try_advisory_xact_lock_shared(${lockOf('id')})`;

/** SQL for the accounts that `tryToShareAccounts` has passed over in this transaction. */
export const LOCKED_ACCOUNTS = `
  SELECT unnest(nullif(current_setting('olesa.locked_accounts', true), '')::text[])` as const;

export const shareAccounts = (accountIds: string[]): Bound => [SHARE_LOCKS, [accountIds]];

/** Waits for nobody. Its one row lists as `locked` the accounts whose lock another has, or is waiting to have, alone. */
export const tryToShareAccounts = (accountIds: string[]): Bound => [TRY_TO_SHARE_LOCKS, [accountIds]];

/** Runs the statements in one transaction that has the account's lock alone, and returns their rows. */
export async function withAccountAlone<Rows extends unknown[][]>(
  db: Database,
  accountId: string,
  ...statements: Bound[]
): Promise<Rows> {
  const lock: Bound = [`SELECT pg_advisory_xact_lock(${lockOf('$1')})`, [accountId]];
  return (await db.forAccount(accountId).atOncePatiently(lock, ...statements)).slice(1) as Rows;
}

const findIfValid = statement(`
  SELECT CASE $type::text
    WHEN 'api_key' THEN EXISTS (
      SELECT FROM api_keys WHERE account_id = $accountId AND id::text = $id AND revoked_at IS NULL
    )
    WHEN 'link' THEN EXISTS (
      SELECT FROM portal_sessions
      WHERE account_id = $accountId AND starts_with(encode(token_hash, 'hex'), $id) AND expires_at > now()
    )
    ELSE true END AS "isValid"`);

/** For a request that has waited since it was admitted. */
export async function requireValidActor(
  { query }: Pick<Session, 'query'>,
  accountId: string,
  actor: Actor,
): Promise<void> {
  const [row] = await query<{ isValid: boolean }>(...findIfValid({ accountId, ...actor }));
  if (!row?.isValid) throw new Problem('unauthorized', 'This key or link has ended. Use a current one.');
}

/** Holds off an erasure of these accounts until the transaction ends, and returns those whose erasure has begun. */
export async function enterAccounts({ query }: Session, accountIds: string[]): Promise<Set<string>> {
  const [, erasures] = await Promise.all([
    query(...shareAccounts(accountIds)),
    query<{ id: string }>('SELECT account_id AS id FROM erasures WHERE account_id = ANY ($1)', [accountIds]),
  ]);
  return new Set(erasures.map(({ id }) => id));
}

export const beingErased = (): Problem =>
  accountErased('This account is being erased. Its id can be used again when that has ended.');

/** Begins a change to an account. It then comes wholly before an erasure, or is refused. */
export async function enterAccount(session: Session, accountId: string, actor: Actor): Promise<void> {
  const erasing = await enterAccounts(session, [accountId]);
  await requireValidActor(session, accountId, actor);
  if (erasing.size > 0) throw beingErased();
}
