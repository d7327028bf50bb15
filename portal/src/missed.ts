import type { MissedReply } from '../../src/api/deliveries/deliveries.schemas.js';
import type { Texts } from './i18n/en.js';
import { formatNumber } from './i18n/index.js';

/**
 * How many events a receiver has missed, if any. Those that automatic recovery is trying still count, and those that
 * another receiver has taken over do not. The service counts without applying the filter, so there may be fewer.
 */
export function missedOf(
  counts: MissedReply | undefined,
  hasFilter: boolean,
  t: Texts['health'],
): string | undefined {
  const count = counts ? counts.undelivered + counts.recovering - counts.taken_over : 0;
  const shown = formatNumber(count);
  if (counts?.undelivered_is_capped) return hasFilter ? t.perhaps(`${shown}+`) : `${shown}+`;
  if (count <= 0) return undefined;
  return hasFilter ? t.atMost(shown) : shown;
}
