import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api.js';
import { formatTime, useTexts } from '../i18n/index.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { CheckField, SelectField } from '../ui/field.js';
import { ErrorNotice } from '../ui/notice.js';
import type { ReceiverDialogProps } from './props.js';
import { showSecretOf } from './secret-dialog.js';

export function RotateDialog({ receiver, onClose }: ReceiverDialogProps): VNode {
  const t = useTexts().rotate;
  const [grace, setGrace] = useState('0');
  // As it was on opening: a grace that began since is this dialog's own, from a reply that was lost.
  const [earlierGrace] = useState(receiver.grace_ends_at);
  const [isConfirmed, setIsConfirmed] = useState(false);
  const action = useAction(() => showSecretOf(api.rotate(receiver.id, Number(grace))).then(onClose));

  return (
    <Dialog title={t.action} onClose={onClose} submit={{ label: t.action, action }}>
      <p class="muted">{t.text}</p>
      <SelectField label={t.grace} value={grace} onChange={setGrace} options={t.periods} />
      {earlierGrace && (
        <CheckField
          label={t.endsGrace(formatTime(earlierGrace))}
          checked={isConfirmed}
          onChange={setIsConfirmed}
          required
        />
      )}
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
