import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { dateOf, TextField } from '../ui/field.js';
import { ErrorNotice } from '../ui/notice.js';
import type { ReceiverDialogProps } from './props.js';

export function PauseDialog({ receiver, onClose }: ReceiverDialogProps): VNode {
  const t = useTexts().pause;
  const [until, setUntil] = useState('');
  const action = useAction(() => api.pause(receiver.id, dateOf(until)).then(onClose));
  const isPast = action.error?.faultIn('until');

  return (
    <Dialog title={t.title} onClose={onClose} submit={{ label: t.action, action }}>
      <p class="muted">{t.text}</p>
      <TextField
        type="datetime-local"
        label={t.until}
        value={until}
        onChange={setUntil}
        error={isPast && t.badUntil}
      />
      {!isPast && <ErrorNotice error={action.error} />}
    </Dialog>
  );
}
