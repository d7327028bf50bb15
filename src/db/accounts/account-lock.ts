/**
 * Each account has a lock that orders its changes. A transaction that adds to the account takes the lock shared. One
 * that changes which receivers get its runs, such as an erasure, takes the lock exclusively and is sent in one round
 * trip. Take the lock first and in its own statement, so that later statements see what the previous holder committed.
 */
import type { Actor } from '../../domain/audit.js';
import { accountErased, Problem } from '../../domain/problem.js';
import type { Database, Session } from '../connection/database.js';
import { type Bound, statement } from '../statement.js';

/** By default, PostgreSQL's lock table has room for this many locks per transaction. */
export const ACCOUNTS_IN_A_TRANSACTION = 64;

/** The hash has 64 bits, so in practice no two accounts share a lock. */
const lockOf = (id: string): string => `hashtextextended(${id}, hashtext('olesa-accounts'))`;

const SHARE_LOCKS = `
  SELECT pg_advisory_xact_lock_shared(lock)
  FROM (SELECT DISTINCT ${lockOf('id')} AS lock FROM unnest($1::text[]) id ORDER BY lock) in_order`;

const TRY_TO_SHARE_LOCKS = `
  SELECT set_config('olesa.locked_accounts', coalesce(array_agg(id), '{}')::text, true)::text[] AS locked
  FROM unnest($1::text[]) id WHERE NOT pg_try_advisory_xact_lock_shared(${lockOf('id')})`;

/** SQL for the accounts that `tryToShareAccounts` could not lock in this transaction. */
export const LOCKED_ACCOUNTS = `
  SELECT unnest(nullif(current_setting('olesa.locked_accounts', true), '')::text[])` as const;

export const shareAccounts = (accountIds: string[]): Bound => [SHARE_LOCKS, [accountIds]];

/**
 * Never waits. Its one row lists as `locked` the accounts whose lock someone else holds, or is waiting for,
 * exclusively.
 */
export const tryToShareAccounts = (accountIds: string[]): Bound => [TRY_TO_SHARE_LOCKS, [accountIds]];

/** Runs the statements in one transaction that holds the account's lock exclusively, and returns their rows. */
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

/** Checks the actor's key or link again, because it may have ended while the request waited. */
export async function requireValidActor(
  { query }: Pick<Session, 'query'>,
  accountId: string,
  actor: Actor,
): Promise<void> {
  const [row] = await query<{ isValid: boolean }>(...findIfValid({ accountId, ...actor }));
  if (!row?.isValid) throw new Problem('unauthorized', 'This key or link has ended. Use a current one.');
}

/**
 * Blocks the erasure of these accounts until the transaction ends. Returns the accounts whose erasure has already
 * begun.
 */
export async function enterAccounts({ query }: Session, accountIds: string[]): Promise<Set<string>> {
  const [, erasures] = await Promise.all([
    query(...shareAccounts(accountIds)),
    query<{ id: string }>('SELECT account_id AS id FROM erasures WHERE account_id = ANY ($1)', [accountIds]),
  ]);
  return new Set(erasures.map(({ id }) => id));
}

export const beingErased = (): Problem =>
  accountErased('This account is being erased. Its id can be used again when that has ended.');

/** Call this first in a change to an account. The change then commits before an erasure begins, or is refused. */
export async function enterAccount(session: Session, accountId: string, actor: Actor): Promise<void> {
  const erasing = await enterAccounts(session, [accountId]);
  await requireValidActor(session, accountId, actor);
  if (erasing.size > 0) throw beingErased();
}
