/** SQL for the computed columns of `Receiver`. Each function takes the alias of a row of `receivers`. */
import { HEALTH_LAG_MS } from '../../scheduling/health.js';
import { hasEntryToTry } from '../journal/redeliveries.sql.js';
import { recoveringAt } from '../journal/undelivered.js';
import { msOf } from '../statement.js';

const fromHealth =
  (expression: string) =>
  (receiver: string): string =>
    `SELECT ${expression} FROM receiver_health WHERE receiver_id = ${receiver}.id`;

/** The stored time can be up to a minute behind, so this also looks at the attempts around that time. */
const lastEnded = (column: string, outcome: string): string => `greatest(${column}, (
  SELECT started_at + duration_ms * interval '1 ms' FROM attempts a
  WHERE a.receiver_id = receiver_health.receiver_id AND ${outcome}
    AND started_at BETWEEN ${column} - interval '5 minutes' AND ${column} + interval '${HEALTH_LAG_MS} ms'
    AND NOT (SELECT is_test FROM deliveries WHERE id = a.delivery_id)
  ORDER BY started_at DESC LIMIT 1
))`;

export const host = (receiver: string): string => `url_host(${receiver}.origin)`;

export const lastError = fromHealth('error');

export const lastHint = fromHealth('hint');

export const lastSuccessAt = fromHealth(lastEnded('last_success_at', 'a.error IS NULL'));

export const lastFailureAt = fromHealth(lastEnded('last_failure_at', 'a.error IS NOT NULL'));

export const failingSince = fromHealth('failing_since');

export const recoveryFacts = fromHealth(`json_build_object(
  'trialAt', ${msOf('probe_at')}, 'recoverAt', ${msOf('recover_at')},
  'hasRecoverable', probe_at IS NOT NULL AND (
    ${hasEntryToTry('receiver_health.receiver_id', 'failing_since')} OR EXISTS (${recoveringAt('receiver_health.receiver_id')})
  )
)`);
