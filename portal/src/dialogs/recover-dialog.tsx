import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { DAY_MS } from '../../../src/domain/time.js';
import { api } from '../api.js';
import { formatNumber, formatTime, useTexts } from '../i18n/index.js';
import { useAction, useResource } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { SelectField, TextField } from '../ui/field.js';
import { ErrorNotice, Notice } from '../ui/notice.js';
import type { ReceiverDialogProps } from './props.js';

const DAYS: Partial<Record<string, number>> = { day: 1, week: 7 };

const dateOf = (typed: string): Date | undefined => (typed ? new Date(typed) : undefined);

export function RecoverDialog({ receiver, onClose }: ReceiverDialogProps): VNode {
  const { recover: t, health } = useTexts();
  const { data: receivers = [] } = useResource(
    'receivers',
    () => api.receivers(),
    () => Infinity,
  );
  const [from, setFrom] = useState(receiver.id);
  const [period, setPeriod] = useState('all');
  const [since, setSince] = useState('');
  const [until, setUntil] = useState('');
  const [count, setCount] = useState<number>();
  const action = useAction();
  useEffect(() => setCount(undefined), [from, period, since, until]);

  function range(): { since?: Date; until?: Date } {
    if (period === 'custom') return { since: dateOf(since), until: dateOf(until) };
    const days = DAYS[period];
    return days ? { since: new Date(Date.now() - days * DAY_MS) } : {};
  }

  async function recover(): Promise<void> {
    setCount(undefined);
    setCount((await api.recover(receiver.id, { ...range(), from_receiver_id: from })).deliveries);
  }

  if (count) {
    return (
      <Dialog key="done" title={t.action} onClose={onClose}>
        <Notice tone="good">{t.done(formatNumber(count))}</Notice>
      </Dialog>
    );
  }

  const sources: Record<string, string> = { [receiver.id]: t.thisReceiver };
  for (const { id, url, description, disabled_at } of receivers) {
    const state = disabled_at && `${health.disabled}: ${formatTime(disabled_at)}`;
    sources[id] ??= [description?.slice(0, 40), url.slice(0, 80), state].filter(Boolean).join(' · ');
  }
  const isBadRange = action.error?.errors.some(({ field }) => field === 'until');

  return (
    <Dialog
      title={t.action}
      onClose={onClose}
      submit={{ label: t.action, run: () => action.run(recover), isBusy: action.isBusy }}
    >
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
            error={isBadRange && t.badRange}
          />
        </div>
      )}
      {receivers.length > 1 && (
        <SelectField label={t.from} value={from} onChange={setFrom} options={sources} />
      )}
      {!isBadRange && <ErrorNotice error={action.error} />}
      <div role="status">
        {count === 0 && (
          <Notice tone="neutral">
            {t.nothing} {receivers.length > 1 && from === receiver.id && t.tryAnother}
          </Notice>
        )}
      </div>
    </Dialog>
  );
}
