import type { VNode } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import type { RotatedReply } from '../../../src/api/receivers/receivers.schemas.js';
import { api, type Receiver } from '../api.js';
import { ApiError } from '../http.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { type Action, mayHaveSucceeded, useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { CheckField, SelectField } from '../ui/field.js';
import { ErrorNotice, Notice } from '../ui/notice.js';
import type { ReceiverDialogProps } from './props.js';
import { showSecretOf } from './secret-dialog.js';

/** The second error code means that this dialog's earlier rotation succeeded, but its reply was lost. */
const isOvertaken = (error: ApiError | null): boolean =>
  error?.code === 'receiver_changed' || error?.code === 'idempotency_key_reused';

const hintsOf = ({ secret_hint, previous_secret_hint }: Receiver): string =>
  `${secret_hint} ${previous_secret_hint}`;

/** Rotates only if the secrets shown are still current. If two secrets sign, asks which the customer's server has. */
export function RotateDialog({ receiver, onClose }: ReceiverDialogProps): VNode {
  const { rotate: t, security } = useTexts();
  const [seen, setSeen] = useState(receiver);
  const [grace, setGrace] = useState('0');
  const [deployed, setDeployed] = useState<'current' | 'previous'>();
  const [news, setNews] = useState<'overtaken' | 'graceEnded'>();
  const { version, secret_hint, previous_secret_hint, grace_ends_at } = seen;

  function follow(latest: Receiver): void {
    setSeen(latest);
    if (hintsOf(latest) === hintsOf(seen)) return;
    setNews(latest.secret_hint === secret_hint ? 'graceEnded' : 'overtaken');
    setDeployed(undefined);
  }

  /** A retry gets the first try's reply, and someone else may have replaced that secret since. */
  async function stillSigning(reply: RotatedReply): Promise<RotatedReply> {
    const hint = action.error ? (await api.receiver(receiver.id)).secret_hint : '';
    if (!reply.secret.startsWith(hint ?? '')) throw new ApiError('receiver_changed');
    return reply;
  }

  const action: Action = useAction(async (key) => {
    const rotation = deployed === 'previous' ? { keep_previous: true } : { grace_seconds: Number(grace) };
    try {
      await showSecretOf(api.rotate(receiver.id, rotation, { key, version }).then(stillSigning));
    } catch (error) {
      if (isOvertaken(error as ApiError)) {
        follow(await api.receiver(receiver.id));
        setNews('overtaken');
      }
      throw error;
    }
  }, onClose);

  // A try that may have succeeded must be repeated unchanged, because only then does the service show its secret again.
  const isPinned = action.isBusy || mayHaveSucceeded(action.error);
  const latest = receiver.version >= version ? receiver : seen;
  useLayoutEffect(() => {
    if (!isPinned) follow(latest);
  }, [latest, isPinned]);

  const choice = (which: 'current' | 'previous', hint: string | null, help: string): VNode => (
    <CheckField
      type="radio"
      name="deployed"
      required
      label={<code>{hint}…</code>}
      help={help}
      checked={deployed === which}
      onChange={() => setDeployed(which)}
    />
  );

  return (
    <Dialog title={t.action} onClose={onClose} submit={{ label: t.action, action }}>
      <p class="muted">{t.text}</p>
      {seen.asymmetric && <Notice tone="neutral">{security.pairChanges}</Notice>}
      <div role="alert">{news && !isPinned && <Notice tone="waiting">{t[news]}</Notice>}</div>
      {grace_ends_at && hintsOf(latest) === hintsOf(seen) ? (
        <fieldset>
          <legend>{t.which}</legend>
          {choice('previous', previous_secret_hint, t.keepsPrevious(formatTime(grace_ends_at)))}
          {choice('current', secret_hint, t.endsPrevious)}
        </fieldset>
      ) : (
        <p>
          {t.current} <code>{latest.secret_hint}…</code>
        </p>
      )}
      {(!grace_ends_at || deployed === 'current') && (
        <SelectField label={t.grace} value={grace} onChange={setGrace} options={t.periods} />
      )}
      {!isOvertaken(action.error) && <ErrorNotice error={action.error} />}
    </Dialog>
  );
}
