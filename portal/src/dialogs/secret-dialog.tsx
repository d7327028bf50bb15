import type { VNode } from 'preact';
import { formatTime, useTexts } from '../i18n/index.js';
import { Copyable } from '../ui/copyable.js';
import { Dialog } from '../ui/dialog.js';
import { Notice } from '../ui/notice.js';

export interface NewSecret {
  secret: string;
  grace_ends_at?: string | null;
}

export function SecretDialog({ secret, grace_ends_at, onClose }: NewSecret & { onClose: () => void }): VNode {
  const t = useTexts().secret;
  return (
    <Dialog title={t.title} closeLabel={t.done} onClose={onClose} isInsistent>
      <Notice tone="waiting">{t.warning}</Notice>
      <Copyable text={secret} kind="secret" />
      {grace_ends_at && <p class="muted">{t.graceEnds(formatTime(grace_ends_at))}</p>}
    </Dialog>
  );
}
