import type { Tone } from '../ui/notice.js';
import { api, type Readiness, type Status } from './api.js';
import { useLive } from './live.js';
import type { ConsoleTexts } from './texts/en.js';
import { useConsoleTexts } from './texts/index.js';

/** The same threshold as the alert on late deliveries. */
const LATE_SECONDS = 60;

/** Says whether anything is wrong, and on whose side. Our own faults come first, because they may cause the others. */
function verdictOf(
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

/**
 * Undefined until the service's state is known. The tone is `bad` only for a fault of ours.
 * A view that lists all failing receivers passes their number, because the status was read at another moment.
 */
export function useVerdict(listedAsFailing?: number): [Tone, string] | undefined {
  const t = useConsoleTexts();
  const ready = useLive(['readiness'], () => api.readiness()).data;
  const read = useLive(['status'], () => api.status()).data;
  const status = read && { ...read, failing_receivers: listedAsFailing ?? read.failing_receivers };
  const holds = useLive(['holds'], () => api.holds()).data;
  return ready && verdictOf(ready, status, holds?.data.some(({ all }) => all) === true, t);
}
