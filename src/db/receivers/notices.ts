import type { NoticeType } from '../../domain/event.js';
import { type NoticeData, noticeOf } from '../../domain/notice.js';
import { formatTime } from '../../domain/time.js';
import type { Session } from '../connection/database.js';
import { insertEvents } from '../events/event-store.js';
import { countUndelivered } from '../journal/undelivered.js';

/** What keeps each notice from being repeated. */
const MARK_TOLD: Record<NoticeType, string> = {
  'receiver.failing': 'is_told_failing = true',
  'receiver.recovered': 'is_told_failing = false',
  'receiver.events_undelivered': 'undelivered_told_at = now(), tell_undelivered_at = NULL',
};

type Facts = Omit<NoticeData, 'failing_since'> & { failing_since: Date | null };

/** Writes a notice about a receiver. The transaction must hold the lock on its health, and announce its commit. */
export async function tell({ query }: Session, type: NoticeType, receiverId: string): Promise<void> {
  const [facts] = await query<Facts>(
    `UPDATE receiver_health health SET ${MARK_TOLD[type]} FROM receivers r WHERE receiver_id = $1 AND r.id = $1
     RETURNING account_id, receiver_id, url_host(url) AS host, failing_since, error, hint,
               ${countUndelivered('$1')} AS undelivered`,
    [receiverId],
  );
  if (!facts || (type === 'receiver.events_undelivered' && facts.undelivered === 0)) return;
  await query(
    ...insertEvents([noticeOf(type, { ...facts, failing_since: formatTime(facts.failing_since) })]),
  );
}
