import type { VNode } from 'preact';
import { explain } from '../../../src/domain/advice/explain.js';
import { MOST_COUNTED } from '../../../src/domain/delivery.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { missedOf } from '../missed.js';
import type { Tone } from '../ui/notice.js';
import type { Receiver } from './api.js';
import { useConsoleTexts } from './texts/index.js';
import { useVerdict } from './verdict.js';
import { ViewLink } from './view.js';

/** A receiver is called healthy only while the service is known to be sending. Otherwise its last success proves nothing. */
function useCondition(
  { disabled_at, failing_since, last_success_at }: Receiver,
  isSending: boolean,
): [Tone, string] {
  const [{ states }, t] = [useTexts().health, useConsoleTexts().receivers];
  if (disabled_at) return ['neutral', states.disabled];
  if (failing_since) return ['bad', states.failing];
  if (!last_success_at) return ['neutral', states.idle];
  return isSending ? ['good', states.healthy] : ['neutral', t.lastDelivered(formatTime(last_success_at))];
}

function Item({ receiver, isSending }: { receiver: Receiver; isSending: boolean }): VNode {
  const [texts, t] = [useTexts(), useConsoleTexts()];
  const { health } = texts;
  const { host, account_id, disabled_at, failing_since, hint, pending } = receiver;
  const [[tone, state], missed] = [
    useCondition(receiver, isSending),
    missedOf(receiver, receiver.has_filter, health),
  ];
  return (
    <li>
      <div class="spread">
        <span>
          <ViewLink to={{ account: account_id }}>{account_id}</ViewLink> ·{' '}
          <ViewLink to={{ host }}>{host}</ViewLink>
        </span>
        <div class="row">
          <span class={`badge ${tone}`}>{state}</span>
          {receiver.held && !disabled_at && <span class="badge waiting">{health.held}</span>}
          {receiver.paused_at && !disabled_at && <span class="badge waiting">{health.paused}</span>}
          {pending > 0 && (
            <span class="badge waiting">
              {health.waiting(formatNumber(pending) + (pending < MOST_COUNTED ? '' : '+'))}
            </span>
          )}
          {missed && <span class="badge bad">{health.undelivered(missed)}</span>}
        </div>
      </div>
      {failing_since && !disabled_at && (
        <p class="small muted">
          {t.failing.since(formatTime(failing_since))}{' '}
          {hint && t.failing.tell(explain(texts, hint, receiver.error).join('. '))}
        </p>
      )}
    </li>
  );
}

export function ReceiverList({ receivers, empty }: { receivers: Receiver[]; empty: string }): VNode {
  const [tone = 'bad'] = useVerdict() ?? [];
  if (receivers.length === 0) return <p class="muted">{empty}</p>;
  return (
    <ul class="items">
      {receivers.map((receiver) => (
        <Item key={receiver.id} receiver={receiver} isSending={tone !== 'bad' && !receiver.held} />
      ))}
    </ul>
  );
}
