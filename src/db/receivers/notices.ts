import { PLATFORM_ACCOUNT } from '../../domain/account.js';
import type { NoticeType } from '../../domain/event.js';
import { type NoticeData, noticeOf } from '../../domain/notice.js';
import { formatTime } from '../../domain/time.js';
import type { Announcer } from '../connection/announcer.js';
import type { Session } from '../connection/database.js';
import { announceInserted, insertEvents, type Inserted } from '../events/insert-events.js';
import { countUndelivered, presentUndelivered } from '../journal/undelivered.js';

const READ_FACTS = `
  SELECT account_id, receiver_id, url_host(url) AS host, failing_since, error, hint, ${countUndelivered('r')} AS undelivered
  FROM receivers r, receiver_health WHERE r.id = $1 AND receiver_id = $1 AND disabled_at IS NULL`;

type Facts = Omit<NoticeData, 'failing_since'> & { failing_since: Date | null };

/** Writes notices about a receiver whose health is locked, and returns what announces them after the commit. */
export async function writeNotices(
  { query }: Session,
  { receiverId, accountId, now }: { receiverId: string; accountId: string; now: number },
  types: NoticeType[],
): Promise<(announcer: Announcer) => void> {
  const [facts] =
    types.length > 0 && accountId !== PLATFORM_ACCOUNT ? await query<Facts>(READ_FACTS, [receiverId]) : [];
  if (!facts) return () => undefined;

  const data = {
    ...facts,
    failing_since: formatTime(facts.failing_since),
    ...presentUndelivered(facts.undelivered),
  };
  const notices = types
    .filter((type) => type !== 'receiver.events_undelivered' || facts.undelivered > 0)
    .map((type) => noticeOf(type, data, new Date(now)));
  const inserted = await query<Inserted>(...insertEvents(notices));
  return (announcer) => announceInserted(announcer, inserted);
}
