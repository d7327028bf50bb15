import type { VNode } from 'preact';
import type { Receiver, Stats } from '../api.js';
import { healthOf } from '../health.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { Link } from '../ui/link.js';
import { Notice } from '../ui/notice.js';

/** What the customer should know of a receiver just now. */
export function ReceiverNotices({
  receiver,
  stats,
}: {
  receiver: Receiver;
  stats: Stats | undefined;
}): VNode {
  const t = useTexts().health;
  const { id, disabled_at, failing_since, held, paused_at, paused_until, grace_ends_at } = receiver;
  const health = healthOf(receiver, stats);
  const waiting = stats && (
    <Link to={{ receiver: id, status: 'pending' }}>
      {t.waiting(formatNumber(stats.queued + stats.waiting_retry))}
    </Link>
  );

  return (
    <>
      {disabled_at && <Notice tone="neutral">{t.disabledAt(formatTime(disabled_at))}</Notice>}
      {held && !disabled_at && (
        <Notice tone="waiting">
          {t.heldText} {waiting}
        </Notice>
      )}
      {paused_at && (
        <Notice tone="waiting">
          {paused_until ? t.pausedUntil(formatTime(paused_until)) : t.pausedText} {waiting}
        </Notice>
      )}
      {health === 'untried' && <Notice tone="neutral">{t.untriedText}</Notice>}
      {failing_since && (health === 'failing' || health === 'testFailed') && (
        <Notice tone="bad">{t.failingSince(formatTime(failing_since))}</Notice>
      )}
      {failing_since && health === 'testPassed' && <Notice tone="neutral">{t.mendedText}</Notice>}
      {stats && stats.undelivered > 0 && (
        <Notice tone="bad">
          {t.undeliveredText(formatNumber(stats.undelivered))}{' '}
          <Link to={{ receiver: id, status: 'undelivered' }}>{t.showThem}</Link>
        </Notice>
      )}
      {grace_ends_at && <Notice tone="neutral">{t.graceEnds(formatTime(grace_ends_at))}</Notice>}
    </>
  );
}
