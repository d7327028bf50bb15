import type { VNode } from 'preact';
import { explain } from '../../../src/domain/advice/explain.js';
import { MOST_COUNTED } from '../../../src/domain/delivery.js';
import { type Health, healthOf } from '../health.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { missedOf } from '../missed.js';
import { HEALTH_TONES } from '../ui/badges.js';
import type { Tone } from '../ui/notice.js';
import type { Receiver } from './api.js';
import { useConsoleTexts } from './texts/index.js';
import { useVerdict } from './verdict.js';
import { ViewLink } from './view.js';

/** A receiver is called healthy only while the service is known to be sending. Otherwise its last success proves nothing. */
function useCondition({ last_success_at }: Receiver, health: Health, isSending: boolean): [Tone, string] {
  const [{ states }, t] = [useTexts().health, useConsoleTexts().receivers];
  if (health === 'healthy' && !isSending && last_success_at)
    return ['neutral', t.lastDelivered(formatTime(last_success_at))];
  return [HEALTH_TONES[health], states[health]];
}

/** A failure streak lasts until a real delivery succeeds, but the customer may have mended its cause already. */
function useTrouble(receiver: Receiver, health: Health): string | undefined {
  const [texts, t] = [useTexts(), useConsoleTexts().failing];
  if (!receiver.failing_since || health === 'disabled') return undefined;
  if (health === 'testPassed') return texts.health.mendedText;
  if (health === 'untried' && receiver.url_changed_at) return t.moved(formatTime(receiver.url_changed_at));
  const { hint, error } = receiver.latest_attempt ?? receiver;
  const since = t.since(formatTime(receiver.failing_since));
  return hint ? `${since} ${t.tell(explain(texts, hint, error).join('. '))}` : since;
}

function Item({ receiver, isSending }: { receiver: Receiver; isSending: boolean }): VNode {
  const t = useTexts().health;
  const { host, account_id, disabled_at, pending } = receiver;
  const health = healthOf(receiver, receiver);
  const [tone, state] = useCondition(receiver, health, isSending);
  const trouble = useTrouble(receiver, health);
  const missed = missedOf(receiver, receiver.has_filter, t);
  return (
    <li>
      <div class="spread">
        <span>
          <ViewLink to={{ account: account_id }}>{account_id}</ViewLink> ·{' '}
          <ViewLink to={{ host }}>{host}</ViewLink>
        </span>
        <div class="row">
          <span class={`badge ${tone}`}>{state}</span>
          {receiver.held && !disabled_at && <span class="badge waiting">{t.held}</span>}
          {receiver.paused_at && !disabled_at && <span class="badge waiting">{t.paused}</span>}
          {pending > 0 && (
            <span class="badge waiting">
              {t.waiting(formatNumber(pending) + (pending < MOST_COUNTED ? '' : '+'))}
            </span>
          )}
          {missed && <span class="badge bad">{t.undelivered(missed)}</span>}
        </div>
      </div>
      {trouble && <p class="small muted">{trouble}</p>}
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
