import { randomUUID } from 'node:crypto';
import { PLATFORM_ACCOUNT } from './account.js';
import {
  NOTICE_TYPES,
  type NoticeType,
  RUN_EVENT_TYPES,
  type RunEvent,
  type SubscribableType,
} from './event.js';
import type { AttemptError, Hint } from './outcome.js';
import { formatTime } from './time.js';

export function typesOf(accountId: string): readonly SubscribableType[] {
  return accountId === PLATFORM_ACCOUNT ? NOTICE_TYPES : RUN_EVENT_TYPES;
}

/** What a notice says about a receiver. `error` and `hint` are of its last failure. */
export interface NoticeData {
  account_id: string;
  receiver_id: string;
  host: string;
  failing_since: string | null;
  error: AttemptError | null;
  hint: Hint | null;
  undelivered: number;
  undelivered_is_capped?: true;
}

/** A notice has no run. Its receiver's id is stored in the run's place, by which it is found for erasing. */
export function noticeOf(type: NoticeType, data: NoticeData, finishedAt: Date): RunEvent {
  const id = randomUUID();
  const body = Buffer.from(JSON.stringify({ id, type, created_at: formatTime(finishedAt), data }));
  return {
    id,
    accountId: PLATFORM_ACCOUNT,
    runId: data.receiver_id,
    type,
    kind: null,
    finishedAt,
    body,
    wholeOutput: null,
  };
}
