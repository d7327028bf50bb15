import type { LatestAttemptReply } from '../../src/api/deliveries/deliveries.schemas.js';
import { api, type Receiver, type Stats } from './api.js';
import type { Texts } from './i18n/en.js';
import { type Resource, useResource } from './requests.js';

export type Health = keyof Texts['health']['states'];

/**
 * `never` loads no stats, because a list may have hundreds of disabled receivers. Stats that fail to refresh are
 * dropped.
 */
export function useStats(id: string, everyMs: number | 'never'): Resource<Stats> {
  const { data, error } = useResource(
    ['stats', id],
    () => api.stats(id),
    everyMs === 'never' ? { isWanted: false } : { everyMs },
  );
  return { data: error ? undefined : data, error };
}

/** Each clock hour that overlaps the last 24 hours. */
export const hoursOf = (stats: Stats | undefined): Stats['hours'] | undefined =>
  stats && [stats.part_hour, ...stats.hours];

/** The state of the receiver's current URL, judged by the latest attempt to that URL, including tests. */
export function healthOf(
  {
    disabled_at,
    last_success_at,
    last_failure_at,
  }: Pick<Receiver, 'disabled_at' | 'last_success_at' | 'last_failure_at'>,
  { latest_attempt: latest, url_changed_at }: LatestAttemptReply,
): Health {
  if (disabled_at) return 'disabled';
  if (!latest) return (last_success_at ?? last_failure_at ?? url_changed_at) ? 'untried' : 'idle';
  if (latest.is_test) return latest.error ? 'testFailed' : 'testPassed';
  return latest.error ? 'failing' : 'healthy';
}

/** Until the stats have been read, only a disabled receiver's state is known. */
export function knownHealthOf(receiver: Receiver, stats: Stats | undefined): Health | undefined {
  if (stats) return healthOf(receiver, stats);
  return receiver.disabled_at ? 'disabled' : undefined;
}
