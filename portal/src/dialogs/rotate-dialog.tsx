import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { SelectField } from '../ui/field.js';
import { ErrorNotice } from '../ui/notice.js';
import type { ReceiverDialogProps } from './props.js';
import { newSecret } from './secret-dialog.js';

export function RotateDialog({ receiver, onClose }: ReceiverDialogProps): VNode {
  const t = useTexts().rotate;
  const [grace, setGrace] = useState('0');
  const action = useAction();

  async function rotate(): Promise<void> {
    newSecret.set(await api.rotate(receiver.id, Number(grace)));
    onClose();
  }

  const run = (): void => action.run(rotate);
  return (
    <Dialog title={t.action} onClose={onClose} submit={{ label: t.action, run, isBusy: action.isBusy }}>
      <p class="muted">{t.text}</p>
      <SelectField label={t.grace} value={grace} onChange={setGrace} options={t.periods} />
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
