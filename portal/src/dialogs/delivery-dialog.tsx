import type { VNode } from 'preact';
import { api, type Detail, type Receiver } from '../api.js';
import { nextAttemptOf, useDelivery } from '../delivery.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { go, place } from '../place.js';
import { useAction, useResource } from '../requests.js';
import { StatusBadge } from '../ui/badges.js';
import { Dialog } from '../ui/dialog.js';
import { Facts } from '../ui/facts.js';
import { Link } from '../ui/link.js';
import { ErrorNotice, Progress } from '../ui/notice.js';
import { Reason } from '../ui/reason.js';

function Attempts({ log }: { log: Detail['attempt_log'] }): VNode {
  const t = useTexts().delivery;
  if (log.length === 0) return <p class="muted">{t.noAttempts}</p>;
  return (
    <ol class="attempts" reversed tabIndex={0}>
      {log.toReversed().map((attempt, index, shown) => (
        <li key={attempt.number} class={attempt.error ? 'failed' : 'succeeded'}>
          <div class="spread">
            <strong>{t.attempt(attempt.number)}</strong>
            <span class="small muted">
              {`${formatTime(attempt.started_at, 'second')} · ${formatNumber(attempt.duration_ms)} ${t.ms}`}
            </span>
          </div>
          <Reason attempt={attempt} isRepeat={attempt.hint === shown[index - 1]?.hint} />
        </li>
      ))}
    </ol>
  );
}

/** A redelivery is in this receiver's journal, unless another receiver recovered the event. */
function Redelivery({
  receiverId,
  eventId,
  id,
}: Record<'receiverId' | 'eventId' | 'id', string>): VNode | null {
  const t = useTexts().delivery;
  const { data: page } = useResource(
    id,
    () => api.journal(receiverId, { event_id: eventId, limit: '200' }),
    () => Infinity,
  );
  if (!page) return null;
  if (!page.data.some((entry) => entry.id === id)) return <p class="muted">{t.recoveredElsewhere}</p>;
  return <Link to={{ ...place.value, delivery: id }}>{t.redelivered}</Link>;
}

export function DeliveryDialog({ receiver, id }: { receiver: Receiver; id: string }): VNode {
  const t = useTexts();
  const delivery = useDelivery(receiver.id, id);
  const action = useAction();
  const { data } = delivery;

  const open = (other?: string): void => go({ ...place.value, delivery: other });
  const run = (): void => action.run(async () => open((await api.redeliver(receiver.id, id)).id));
  const canRedeliver = !receiver.disabled_at && data && data.status !== 'pending';

  return (
    <Dialog
      title={t.delivery.title}
      closeLabel={t.close}
      onClose={() => open()}
      submit={canRedeliver ? { label: t.delivery.redeliver, run, isBusy: action.isBusy } : undefined}
    >
      <Progress of={delivery} />
      {data && (
        <>
          <Facts
            items={[
              [t.journal.status, <StatusBadge status={data.status} />],
              [t.journal.event, <code>{data.event_type}</code>],
              [t.journal.eventId, <code>{data.event_id}</code>],
              [t.journal.runId, <code>{data.run_id}</code>],
              [t.journal.next, nextAttemptOf(data, t)],
            ]}
          />
          <Attempts log={data.attempt_log} />
          {data.redelivered_as && (
            <Redelivery receiverId={receiver.id} eventId={data.event_id} id={data.redelivered_as} />
          )}
        </>
      )}
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
