import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useTexts } from '../i18n/index.js';
import { type Refusal, signIn } from '../session.js';
import { submitting, TextField } from '../ui/field.js';

export function SignInPage({ refusal }: { refusal: Refusal | undefined }): VNode {
  const t = useTexts().signIn;
  const [key, setKey] = useState('');
  const hasExpired = refusal === 'expired';
  // People paste a key with its quotes, or with the rest of the header.
  const pasted = key.replace(/^.*bearer\s+/i, '').replace(/[\s'"]/g, '');

  return (
    <form class="card stack narrow" onSubmit={submitting(() => signIn(pasted))}>
      <h1>{hasExpired ? t.expiredTitle : t.title}</h1>
      <p class="muted">{hasExpired ? t.expired : t.text}</p>
      <TextField
        type="password"
        label={t.key}
        value={key}
        onChange={setKey}
        required
        error={refusal && !hasExpired && t[refusal]}
      />
      <button class="primary">{t.submit}</button>
    </form>
  );
}
