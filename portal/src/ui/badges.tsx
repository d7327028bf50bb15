import type { VNode } from 'preact';
import type { Entry, Receiver } from '../api.js';
import { useTexts } from '../i18n/index.js';

const HEALTH_TONES = { healthy: 'good', failing: 'bad', idle: 'neutral', disabled: 'neutral' };
const STATUS_TONES = { succeeded: 'good', failed: 'bad', pending: 'waiting', cancelled: 'neutral' };

function healthOf(receiver: Receiver): keyof typeof HEALTH_TONES {
  if (receiver.disabled_at) return 'disabled';
  if (receiver.failing_since) return 'failing';
  return receiver.last_success_at ? 'healthy' : 'idle';
}

export function HealthBadge({ receiver }: { receiver: Receiver }): VNode {
  const health = healthOf(receiver);
  return <span class={`badge ${HEALTH_TONES[health]}`}>{useTexts().health[health]}</span>;
}

export function StatusBadge({ status }: Pick<Entry, 'status'>): VNode {
  return <span class={`badge ${STATUS_TONES[status]}`}>{useTexts().journal.statuses[status]}</span>;
}
