import type { VNode } from 'preact';
import type { Receiver, Stats } from '../api.js';
import { expiryOf } from '../certificate.js';
import { knownHealthOf } from '../health.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { missedOf } from '../missed.js';
import { EXPIRY_TONES } from '../ui/badges.js';
import { Link } from '../ui/link.js';
import { Notice } from '../ui/notice.js';
import { Reason } from '../ui/reason.js';

function Missed({ receiver, stats, count }: { receiver: Receiver; stats: Stats; count: string }): VNode {
  const t = useTexts().health;
  const { id, disabled_at, auto_recover, next_recovery_at } = receiver;
  const isTrying = stats.recovering > 0;
  return (
    <Notice tone="bad">
      {t.undeliveredText(count)}{' '}
      {isTrying && (
        <Link to={{ receiver: id, status: 'pending' }}>{t.recovering(formatNumber(stats.recovering))}</Link>
      )}
      {auto_recover &&
        !disabled_at &&
        !isTrying &&
        (next_recovery_at ? t.recoversAt(formatTime(next_recovery_at)) : t.recoveryGivenUp)}{' '}
      {stats.undelivered > stats.taken_over && (
        <Link to={{ receiver: id, status: 'undelivered' }}>{isTrying ? t.showOthers : t.showThem}</Link>
      )}
    </Notice>
  );
}

/** What the customer should know of a receiver just now. */
export function ReceiverNotices({
  receiver,
  stats,
}: {
  receiver: Receiver;
  stats: Stats | undefined;
}): VNode {
  const { health: t, certificate } = useTexts();
  const [expiry, expiresAt] = [expiryOf(receiver), receiver.client_certificate?.expires_at];
  const { id, disabled_at, failing_since, held, paused_at, paused_until, grace_ends_at } = receiver;
  const missed = missedOf(stats, receiver.filter !== null, t);
  const health = knownHealthOf(receiver, stats);
  const waiting = stats && (
    <Link to={{ receiver: id, status: 'pending' }}>
      {t.waiting(formatNumber(stats.queued + stats.waiting_retry))}
    </Link>
  );

  return (
    <>
      {disabled_at && (
        <Notice tone="neutral">
          {t.disabledAt(formatTime(disabled_at))}{' '}
          {missed ? t.canBeTakenOver : Boolean(stats?.taken_over) && t.takenOver}
        </Notice>
      )}
      {!disabled_at && (held || paused_at) && (
        <Notice tone="waiting">
          {held ? t.heldText : paused_until ? t.pausedUntil(formatTime(paused_until)) : t.pausedText}{' '}
          {held && paused_at && t.alsoPaused(paused_until && formatTime(paused_until))}{' '}
          {stats && t.kept(stats.retention_days)} {waiting}
        </Notice>
      )}
      {expiry && expiresAt && (
        <Notice tone={EXPIRY_TONES[expiry]}>{certificate[expiry](formatTime(expiresAt))}</Notice>
      )}
      {health === 'untried' && <Notice tone="neutral">{t.untriedText}</Notice>}
      {failing_since && (health === 'failing' || health === 'testFailed') && (
        <Notice tone="bad">
          <p>{t.failingSince(formatTime(failing_since))}</p>
          {stats?.latest_attempt && <Reason attempt={stats.latest_attempt} receiver={receiver} />}
        </Notice>
      )}
      {failing_since && health === 'testPassed' && <Notice tone="neutral">{t.mendedText}</Notice>}
      {missed && stats && <Missed receiver={receiver} stats={stats} count={missed} />}
      {grace_ends_at && (
        <Notice tone="neutral">
          {t.graceEnds(receiver.previous_secret_hint ?? '', formatTime(grace_ends_at))}
        </Notice>
      )}
    </>
  );
}
