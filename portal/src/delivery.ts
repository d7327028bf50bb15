import { api, type Detail, type Entry } from './api.js';
import type { Texts } from './i18n/en.js';
import { formatTime } from './i18n/index.js';
import { type Resource, useResource } from './requests.js';

/** A delivery, followed until it ends. */
export function useDelivery(receiverId: string, id: string): Resource<Detail> {
  return useResource(
    id,
    () => api.delivery(receiverId, id),
    ({ status }) => (status === 'pending' ? 1_000 : Infinity),
  );
}

export function nextAttemptOf({ next_attempt_at }: Entry, t: Texts): string | null {
  if (!next_attempt_at) return null;
  return Date.parse(next_attempt_at) > Date.now() ? formatTime(next_attempt_at, 'second') : t.journal.soon;
}
