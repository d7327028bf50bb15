import type { VNode } from 'preact';
import type { State } from '../../../src/domain/fate.js';
import type { Entry, Receiver, Stats } from '../api.js';
import { expiryOf } from '../certificate.js';
import { type Health, knownHealthOf } from '../health.js';
import { useTexts } from '../i18n/index.js';
import { missedOf } from '../missed.js';
import type { Tone } from './notice.js';

export const HEALTH_TONES: Record<Health, Tone> = {
  healthy: 'good',
  testPassed: 'good',
  failing: 'bad',
  testFailed: 'bad',
  idle: 'neutral',
  untried: 'neutral',
  disabled: 'neutral',
};
export const EXPIRY_TONES = { expired: 'bad', expiring: 'waiting' } as const;
const STATUS_TONES = { succeeded: 'good', failed: 'bad', pending: 'waiting', cancelled: 'neutral' };
const STATE_TONES: Partial<Record<State, Tone>> = {
  delivered: 'good',
  sending: 'waiting',
  waiting: 'waiting',
  undelivered: 'bad',
};

export function ReceiverBadges({ receiver, stats }: { receiver: Receiver; stats: Stats | undefined }): VNode {
  const { health: t, certificate } = useTexts();
  const expiry = expiryOf(receiver);
  const [health, missed] = [knownHealthOf(receiver, stats), missedOf(stats, receiver.filter !== null, t)];
  return (
    <>
      {health && <span class={`badge ${HEALTH_TONES[health]}`}>{t.states[health]}</span>}
      {receiver.held && health !== 'disabled' && <span class="badge waiting">{t.held}</span>}
      {receiver.paused_at && <span class="badge waiting">{t.paused}</span>}
      {expiry && <span class={`badge ${EXPIRY_TONES[expiry]}`}>{certificate.badges[expiry]}</span>}
      {missed && <span class="badge bad">{t.undelivered(missed)}</span>}
    </>
  );
}

export function StatusBadge({ status }: Pick<Entry, 'status'>): VNode {
  return <span class={`badge ${STATUS_TONES[status]}`}>{useTexts().journal.statuses[status]}</span>;
}

export function StateBadge({ state }: { state: State }): VNode {
  return <span class={`badge ${STATE_TONES[state] ?? 'neutral'}`}>{useTexts().journal.states[state]}</span>;
}
