import type { Tone } from '../ui/notice.js';
import type { Readiness, Status } from './api.js';
import type { ConsoleTexts } from './texts/en.js';

/** The same threshold as the alert on late deliveries. */
const LATE_SECONDS = 60;

/** Says whether anything is wrong, and on whose side. Our own faults come first, because they may cause the others. */
export function verdictOf(
  ready: Readiness,
  status: Status | undefined,
  isAllHeld: boolean,
  { verdicts: t }: ConsoleTexts,
): [Tone, string] | undefined {
  if (ready.postgres !== 'up') return ['bad', t.postgres[ready.postgres_fault ?? 'unreachable']];
  if (!status) return undefined;
  const { running, without_resolver, without_way_out } = status.senders;
  if (running === 0) return ['bad', t.noSender];
  if (without_resolver + without_way_out === running)
    return ['bad', without_resolver ? t.resolver : t.egress];
  if (ready.temporal !== 'up') return ['bad', t.temporal];
  if (status.oldest_due_seconds > LATE_SECONDS)
    return ['bad', t.late(Math.floor(status.oldest_due_seconds / 60))];
  if (without_resolver + without_way_out > 0) return ['waiting', t.someSenders];
  if (isAllHeld) return ['waiting', t.allHeld];
  if (status.failing_receivers > 0) return ['waiting', t.theirs(status.failing_receivers)];
  return ['good', t.well];
}
