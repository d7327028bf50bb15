import { effect, signal } from '@preact/signals';
import type { VNode } from 'preact';
import { formatTime, useTexts } from '../i18n/index.js';
import { accountId, holdsSecret, isOpen, token } from '../session.js';
import { Copyable } from '../ui/copyable.js';
import { Dialog } from '../ui/dialog.js';
import { Notice } from '../ui/notice.js';

interface NewSecret {
  secret: string;
  public_key?: string | null;
  grace_ends_at?: string | null;
}

/**
 * Secrets that the customer has not saved yet. They are kept outside any page, so Back or an expired link cannot lose
 * them.
 */
const unsaved = signal<NewSecret[]>([]);

/** The number of requests under way that will bring a secret. */
const awaited = signal(0);

effect(() => void (holdsSecret.value = unsaved.value.length + awaited.value > 0));
accountId.subscribe(() => (unsaved.value = []));

addEventListener('beforeunload', (event) => {
  if (unsaved.value.length > 0) event.preventDefault();
});

/** Shows the secret that a request brings, unless another account has been opened meanwhile. */
export async function showSecretOf<Reply extends NewSecret>(
  request: Promise<Reply>,
): Promise<Reply | undefined> {
  const askedFor = accountId.peek();
  awaited.value++;
  try {
    const reply = await request;
    if (askedFor !== accountId.peek()) return undefined;
    unsaved.value = [...unsaved.value, reply];
    return reply;
  } finally {
    awaited.value--;
  }
}

export function SecretDialog(): VNode | null {
  const { secret: t, security } = useTexts();
  const [first, ...others] = unsaved.value;
  // A token that is still being looked up may belong to another account.
  if (!first || (token.value && !isOpen())) return null;
  return (
    <Dialog
      key={first.secret}
      title={t.title}
      closeLabel={t.done}
      onClose={() => (unsaved.value = others)}
      isInsistent
      settlesFirst
    >
      <Notice tone="waiting">{t.warning}</Notice>
      <Copyable text={first.secret} kind="secret" />
      {first.public_key && (
        <>
          <p>{security.newKey}</p>
          <Copyable text={first.public_key} kind="text" />
        </>
      )}
      {first.grace_ends_at && <p class="muted">{t.graceEnds(formatTime(first.grace_ends_at))}</p>}
    </Dialog>
  );
}
