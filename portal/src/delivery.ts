import { api, type Detail, type Entry, type Receiver } from './api.js';
import type { Texts } from './i18n/en.js';
import { formatTime } from './i18n/index.js';
import { type Resource, useResource } from './requests.js';

/** Refreshes a delivery until it ends. */
export function useDelivery(receiverId: string, id: string): Resource<Detail> {
  return useResource(['delivery', id], () => api.delivery(receiverId, id), {
    everyMs: ({ status }) => status === 'pending' && 1_000,
  });
}

/** What became of the event, where an entry that failed or was cancelled does not say so by itself. */
export function sequelOf(
  { status, state, redelivered_as }: Entry,
  { journal: t }: Texts,
): string | undefined {
  const hasFailed = status === 'failed' || status === 'cancelled';
  if (hasFailed && (state === 'delivered' || state === 'taken_over' || state === 'unwanted'))
    return t.sequels[state];
  return redelivered_as ? t.sentAgain : undefined;
}

/** When a pending delivery is tried next, or what it is waiting for. */
export function nextAttemptOf(
  { next_attempt_at, waiting_for, trigger }: Entry,
  { ordered }: Receiver,
  t: Texts,
): string | null {
  if (ordered && waiting_for === 'turn' && trigger !== 'test') return t.journal.afterEarlier;
  if (!next_attempt_at) return null;
  if (waiting_for === 'retry') return formatTime(next_attempt_at, 'second');
  return waiting_for ? t.journal.waitingFor[waiting_for] : t.journal.sending;
}
