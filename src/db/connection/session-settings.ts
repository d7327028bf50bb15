import { DB_STATEMENT_TIMEOUT_MS } from '../../domain/deadlines.js';
import { LOCK_TIMEOUT_MS } from './lock-waits.js';

/** The service relies on these settings, so they override the server's and the role's defaults. */
const SETTINGS = {
  DateStyle: 'ISO',
  default_transaction_isolation: 'read committed',
  statement_timeout: DB_STATEMENT_TIMEOUT_MS,
  lock_timeout: LOCK_TIMEOUT_MS,
  idle_in_transaction_session_timeout: DB_STATEMENT_TIMEOUT_MS,
  // A plan that was cached while a table was small must still use its index once a backlog arrives.
  enable_seqscan: 'off',
  // Planning a statement for its values takes longer than running it.
  plan_cache_mode: 'force_generic_plan',
  jit: 'off',
};

/**
 * SQL that turns `synchronous_commit` on if it is `off`, so that each commit waits for the disk. Any other value is set
 * again unchanged, so that a reload of the server's settings cannot turn it off in an open session.
 */
export const commitDurably = (scope: 'SESSION' | 'LOCAL'): string => `
  SELECT set_config(
    'synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), ${scope === 'LOCAL'}
  )`;

export const applySettings = (scope: 'SESSION' | 'LOCAL'): string =>
  Object.entries(SETTINGS)
    .map(([name, value]) => `SET ${scope} ${name} = '${value}';`)
    .join(' ') + commitDurably(scope);

/** SQL that begins a transaction. Behind a pooler each transaction may get another session, so it applies the settings too. */
export const beginTransaction = (isPooled: boolean): string =>
  `BEGIN ISOLATION LEVEL READ COMMITTED; ${isPooled ? applySettings('LOCAL') : ''}`;
