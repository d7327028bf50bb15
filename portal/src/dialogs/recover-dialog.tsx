import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { DAY_MS } from '../../../src/domain/time.js';
import { api, type RecoverRequest } from '../api.js';
import { serverNow } from '../http.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { useAction, useResource } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { CheckField, dateOf, SelectField, TextField } from '../ui/field.js';
import { ErrorNotice, Notice } from '../ui/notice.js';
import { readableUrl } from '../urls.js';
import type { ReceiverDialogProps } from './props.js';

const DAYS: Partial<Record<string, number>> = { day: 1, week: 7 };

/** Shows how many events would be sent before it sends them. The period refers to the times shown in the journal. */
export function RecoverDialog({
  receiver,
  onClose,
  sendsNow = false,
}: ReceiverDialogProps & { sendsNow?: boolean }): VNode {
  const { recover: t, health } = useTexts();
  const { data: receivers = [] } = useResource(['receivers'], () => api.receivers());
  const [openedAt] = useState(serverNow());
  const [from, setFrom] = useState(receiver.id);
  const [period, setPeriod] = useState('all');
  const [since, setSince] = useState('');
  const [until, setUntil] = useState('');
  const [includesPending, setIncludesPending] = useState(sendsNow);
  const [skipsDelivered, setSkipsDelivered] = useState(false);
  const [includesSucceeded, setIncludesSucceeded] = useState(false);
  const [queued, setQueued] = useState<number>();

  const [days, isTakingOver] = [DAYS[period], from !== receiver.id];
  const request: RecoverRequest = {
    ...(period === 'custom' && { since: dateOf(since), until: dateOf(until) }),
    ...(days && { since: new Date(openedAt - days * DAY_MS) }),
    period_of: 'creation',
    from_receiver_id: from,
    include_pending: includesPending,
    include_succeeded: includesSucceeded,
    skip_delivered_elsewhere: isTakingOver && skipsDelivered,
  };
  const count = useResource(
    ['to recover', receiver.id, request],
    () => api.recover(receiver.id, { ...request, dry_run: true }),
    { everyMs: 3_000, isWanted: queued === undefined },
  );
  const action = useAction(
    (key) => api.recover(receiver.id, request, key),
    ({ deliveries }) => setQueued(deliveries),
  );

  if (queued !== undefined) {
    return (
      <Dialog key="done" title={t.action} onClose={onClose}>
        <Notice tone="good">{t.done(formatNumber(queued))}</Notice>
      </Dialog>
    );
  }

  const sources: Record<string, string> = { [receiver.id]: t.thisReceiver };
  for (const { id, url, description, disabled_at } of receivers) {
    const state = disabled_at && `${health.states.disabled}: ${formatTime(disabled_at)}`;
    sources[id] ??= [description?.slice(0, 40), readableUrl(url).slice(0, 80), state]
      .filter(Boolean)
      .join(' · ');
  }
  const [isBadRange, found] = [
    count.error?.faultIn('until') ?? count.error?.faultIn('since'),
    count.error ? undefined : count.data?.deliveries,
  ];

  return (
    <Dialog title={t.action} onClose={onClose} submit={{ label: t.action, action }}>
      <p class="muted">{t.text}</p>
      <SelectField label={t.period} value={period} onChange={setPeriod} options={t.periods} />
      {period === 'custom' && (
        <div class="columns">
          <TextField type="datetime-local" label={t.since} value={since} onChange={setSince} />
          <TextField
            type="datetime-local"
            label={t.until}
            value={until}
            onChange={setUntil}
            help={t.untilHelp}
          />
        </div>
      )}
      {receivers.length > 1 && (
        <SelectField label={t.from} value={from} onChange={setFrom} options={sources} />
      )}
      {isTakingOver && (
        <CheckField label={t.skipDelivered} checked={skipsDelivered} onChange={setSkipsDelivered} />
      )}
      <CheckField label={t.includePending} checked={includesPending} onChange={setIncludesPending} />
      <CheckField label={t.includeSucceeded} checked={includesSucceeded} onChange={setIncludesSucceeded} />
      <div role="status">
        {isBadRange && (
          <Notice tone="bad">{isBadRange.field === 'since' ? t.needsPeriod : t.badRange}</Notice>
        )}
        {found !== undefined && (
          <Notice tone="neutral">
            {found > 0 ? t.willSend(formatNumber(found)) : t.nothing}{' '}
            {found === 0 && receivers.length > 1 && !isTakingOver && t.tryAnother}
            {count.data?.will_follow && <p>{t.willFollow(formatNumber(count.data.will_follow))}</p>}
          </Notice>
        )}
      </div>
      {!isBadRange && <ErrorNotice error={action.error ?? count.error} />}
    </Dialog>
  );
}
