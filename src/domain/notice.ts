import { randomUUID } from 'node:crypto';
import { PLATFORM_ACCOUNT } from './account.js';
import { type Advice, adviceOn, RECOVER_EVENTS, WORKS_AGAIN } from './advice/index.js';
import { NOTICE_TYPES, type NewEvent, type NoticeType, RUN_EVENT_TYPES, withBody } from './event.js';
import type { AttemptError, Hint } from './outcome.js';

/** What an account's receiver gets unless it names others. */
export function typesOf(accountId: string): readonly string[] {
  return accountId === PLATFORM_ACCOUNT ? NOTICE_TYPES : RUN_EVENT_TYPES;
}

/** What a notice says about a receiver. `error`, `hint` and `http_status` are of its last failure. */
export interface NoticeFacts {
  account_id: string;
  receiver_id: string;
  host: string;
  failing_since: string | null;
  error: AttemptError | null;
  hint: Hint | null;
  undelivered: number;
  undelivered_is_capped?: true;
  description: string | null;
  http_status: number | null;
}

/** The last failure's hint outlives the failure, so it is advice only while the receiver is still failing. */
function adviceFor({ failing_since, hint, undelivered }: NoticeFacts): Advice {
  if (failing_since && hint) return adviceOn(hint);
  return undelivered > 0 ? RECOVER_EVENTS : WORKS_AGAIN;
}

/** A notice has no run. Its receiver's id is stored in the run's place, by which it is found for erasing. */
export function noticeOf(
  type: NoticeType,
  facts: NoticeFacts,
  finishedAt: Date,
  marks?: { test: true },
): NewEvent {
  const event = { id: randomUUID(), accountId: PLATFORM_ACCOUNT, type, finishedAt, runId: facts.receiver_id };
  return withBody(event, { ...facts, advice: adviceFor(facts) }, marks);
}
