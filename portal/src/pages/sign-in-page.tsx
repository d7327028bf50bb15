import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { tokenIn } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { refusal, signIn } from '../session.js';
import { submitting, TextField } from '../ui/field.js';

export function SignInPage(): VNode {
  const t = useTexts().signIn;
  const [key, setKey] = useState('');
  const why = refusal.value;
  const hasExpired = why === 'expired';

  return (
    <form class="card stack narrow" onSubmit={submitting(() => signIn(tokenIn(key)))}>
      <h1>{hasExpired ? t.expiredTitle : t.title}</h1>
      <p class="muted">{hasExpired ? t.expired : t.text}</p>
      <TextField
        type="password"
        label={t.key}
        value={key}
        onChange={setKey}
        required
        error={why && !hasExpired && t[why]}
      />
      <button class="primary">{t.submit}</button>
    </form>
  );
}
