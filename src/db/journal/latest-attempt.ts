/** What is known of a receiver's current URL. Both pages judge the receiver's health by it. */
import type { AttemptError, Hint } from '../../domain/outcome.js';
import { urlChangesOf } from '../audit/audit-columns.sql.js';

export interface LatestAttempt {
  urlChangedAt: Date | null;
  /** These five are null if no attempt has gone to the current URL. */
  startedAt: Date | null;
  error: AttemptError | null;
  hint: Hint | null;
  httpStatus: number | null;
  isTest: boolean | null;
}

/** SQL for one row, a `LatestAttempt`. */
export const latestAttemptAt = (receiverId: string): string => `
  SELECT url.at AS "urlChangedAt", latest.*
  FROM (SELECT max(at) AS at FROM (${urlChangesOf(receiverId)}) changes) url LEFT JOIN LATERAL (
    SELECT started_at AS "startedAt", error, hint, http_status AS "httpStatus",
           (SELECT is_test FROM deliveries WHERE id = delivery_id) AS "isTest"
    FROM attempts WHERE receiver_id = ${receiverId} AND started_at >= coalesce(url.at, '-infinity')
    ORDER BY started_at DESC LIMIT 1
  ) latest ON true`;
