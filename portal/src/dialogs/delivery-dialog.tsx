import type { VNode } from 'preact';
import { api, type Detail, type Receiver } from '../api.js';
import { nextAttemptOf, sequelOf, useDelivery } from '../delivery.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { closeDelivery, go, place } from '../place.js';
import { useAction, useResource } from '../requests.js';
import { mayChange } from '../session.js';
import { StatusBadge } from '../ui/badges.js';
import { Copyable } from '../ui/copyable.js';
import { Dialog } from '../ui/dialog.js';
import { Disclosure } from '../ui/disclosure.js';
import { Facts } from '../ui/facts.js';
import { Link } from '../ui/link.js';
import { ErrorNotice, Progress } from '../ui/notice.js';
import { Reason } from '../ui/reason.js';
import { TypeName } from '../ui/type-name.js';

function Attempts({ log, receiver }: { log: Detail['attempt_log']; receiver: Receiver }): VNode {
  const t = useTexts().delivery;
  if (log.length === 0) return <p class="muted">{t.noAttempts}</p>;
  return (
    <ol class="attempts" reversed tabIndex={0}>
      {log.toReversed().map((attempt, index, shown) => (
        <li key={attempt.number} class={attempt.error ? 'failed' : 'succeeded'}>
          <div class="spread">
            <span>
              <strong>{t.attempt(attempt.number)}</strong> <span class="small muted">{attempt.host}</span>
            </span>
            <span class="small muted">
              {`${formatTime(attempt.started_at, 'second')} · ${formatNumber(attempt.duration_ms)} ${t.ms}`}
            </span>
          </div>
          <Reason
            attempt={attempt}
            receiver={receiver}
            isRepeat={attempt.hint === shown[index - 1]?.hint && attempt.error === shown[index - 1]?.error}
          />
        </li>
      ))}
    </ol>
  );
}

/** Links to an entry's original delivery and its redelivery. Either may be in another receiver's journal. */
function Relatives({ receiverId, entry }: { receiverId: string; entry: Detail }): VNode | null {
  const t = useTexts().delivery;
  const { data: page } = useResource(['relatives', receiverId, entry.event_id, entry.redelivered_as], () =>
    api.journal(receiverId, { event_id: entry.event_id, limit: '200' }),
  );
  if (!page) return null;
  const relative = (id: string | null, here: string, elsewhere: string): VNode | null => {
    if (!id) return null;
    const isHere = page.data.some((each) => each.id === id);
    return isHere ? (
      <Link to={{ ...place.value, delivery: id }}>{here}</Link>
    ) : (
      <p class="muted">{elsewhere}</p>
    );
  };
  return (
    <>
      {relative(entry.redelivery_of, t.original, t.originalElsewhere)}
      {relative(entry.redelivered_as, t.redelivered, t.recoveredElsewhere)}
    </>
  );
}

function Body({ eventId }: { eventId: string }): VNode {
  const body = useResource(['body', eventId], () => api.eventBody(eventId));
  return body.data ? <Copyable text={body.data} kind="text" /> : <Progress of={body} />;
}

export function DeliveryDialog({ receiver, id }: { receiver: Receiver; id: string }): VNode {
  const t = useTexts();
  const delivery = useDelivery(receiver.id, id);
  const action = useAction(
    (key) => api.redeliver(receiver.id, id, key),
    (made) => go({ ...place.value, delivery: made.id }),
  );
  const { data } = delivery;
  const canRedeliver =
    mayChange() && !receiver.disabled_at && data && data.status !== 'pending' && !data.erased;

  return (
    <Dialog
      title={t.delivery.title}
      closeLabel={t.close}
      onClose={closeDelivery}
      submit={canRedeliver ? { label: t.delivery.redeliver, action } : undefined}
      settlesFirst
    >
      <Progress of={delivery} />
      {data && (
        <>
          <Facts
            items={[
              [
                t.journal.status,
                <>
                  <StatusBadge status={data.status} /> <span class="small muted">{sequelOf(data, t)}</span>
                </>,
              ],
              [
                t.journal.event,
                <code>
                  <TypeName name={data.event_type} />
                </code>,
              ],
              [t.journal.eventId, <code>{data.event_id}</code>],
              [t.journal.runId, data.run_id && <code>{data.run_id}</code>],
              [t.journal.next, nextAttemptOf(data, receiver, t)],
            ]}
          />
          <Attempts log={data.attempt_log} receiver={receiver} />
          {(data.redelivery_of ?? data.redelivered_as) && <Relatives receiverId={receiver.id} entry={data} />}
          {data.erased ? (
            <p class="muted">{t.delivery.erased}</p>
          ) : (
            <Disclosure title={receiver.has_template ? t.delivery.beforeTemplate : t.delivery.body}>
              <Body eventId={data.event_id} />
            </Disclosure>
          )}
        </>
      )}
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
