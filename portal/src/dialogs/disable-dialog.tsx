import type { VNode } from 'preact';
import { api } from '../api.js';
import { useTexts } from '../i18n/index.js';
import { useAction } from '../requests.js';
import { Dialog } from '../ui/dialog.js';
import { ErrorNotice } from '../ui/notice.js';
import { readableUrl } from '../urls.js';
import type { ReceiverDialogProps } from './props.js';

export function DisableDialog({ receiver, onClose }: ReceiverDialogProps): VNode {
  const t = useTexts().disable;
  const action = useAction(() => api.disable(receiver.id), onClose);
  return (
    <Dialog title={t.title} onClose={onClose} submit={{ label: t.action, action, isDangerous: true }}>
      <code>{readableUrl(receiver.url)}</code>
      <p class="muted">{t.text}</p>
      <ErrorNotice error={action.error} />
    </Dialog>
  );
}
