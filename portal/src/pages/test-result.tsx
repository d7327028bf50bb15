import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Stats } from '../api.js';
import { useDelivery } from '../delivery.js';
import { useTexts } from '../i18n/index.js';
import { refresh } from '../requests.js';
import { Notice } from '../ui/notice.js';
import { Reason } from '../ui/reason.js';

/** A test's outcome, for as long as nothing later says otherwise. */
export function TestResult({
  receiverId,
  id,
  stats,
}: {
  receiverId: string;
  id: string;
  stats: Stats | undefined;
}): VNode | null {
  const { test: t, journal } = useTexts();
  const {
    status = 'pending',
    waiting_for,
    attempt_log: [attempt] = [],
  } = useDelivery(receiverId, id).data ?? {};
  useEffect(() => {
    if (status !== 'pending') refresh();
  }, [status]);

  if (status === 'pending') {
    const isHeldUp = waiting_for === 'hold' || waiting_for === 'rate_limit' || waiting_for === 'service';
    return (
      <Notice tone="neutral">
        {isHeldUp ? `${t.waiting} ${journal.waitingFor[waiting_for]}` : t.sending}
      </Notice>
    );
  }
  const latest = stats?.latest_attempt;
  if (!attempt || !latest || (latest.error === null) !== (attempt.error === null)) return null;
  return (
    <Notice tone={attempt.error ? 'bad' : 'good'}>
      <strong>{attempt.error ? t.failed : t.succeeded}</strong>
      <Reason attempt={attempt} />
    </Notice>
  );
}
