import type { VNode } from 'preact';
import { formatTime, useTexts } from '../i18n/index.js';
import { Store } from '../store.js';
import { Copyable } from '../ui/copyable.js';
import { Dialog } from '../ui/dialog.js';
import { Notice } from '../ui/notice.js';

/** A secret that the customer has yet to save. It belongs to no page, so Back or an expired link cannot lose it. */
export const newSecret = new Store<{ secret: string; grace_ends_at?: string | null } | undefined>(undefined);

addEventListener('beforeunload', (event) => {
  if (newSecret.value) event.preventDefault();
});

export function SecretDialog(): VNode | null {
  const t = useTexts().secret;
  const { secret, grace_ends_at } = newSecret.use() ?? {};
  if (!secret) return null;
  return (
    <Dialog title={t.title} closeLabel={t.done} onClose={() => newSecret.set(undefined)} isInsistent>
      <Notice tone="waiting">{t.warning}</Notice>
      <Copyable text={secret} kind="secret" />
      {grace_ends_at && <p class="muted">{t.graceEnds(formatTime(grace_ends_at))}</p>}
    </Dialog>
  );
}
