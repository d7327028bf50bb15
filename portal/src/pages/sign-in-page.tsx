import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { tokenIn } from '../http.js';
import { useTexts } from '../i18n/index.js';
import { IS_EMBEDDED } from '../look.js';
import { refusal, signIn } from '../session.js';
import { submitting, TextField } from '../ui/field.js';

export function SignInPage(): VNode {
  const t = useTexts().signIn;
  const [key, setKey] = useState('');
  const why = refusal.value;
  const [title, text] =
    why === 'expired' ? [t.expiredTitle, t.expired] : why === 'cut' ? [t.cutTitle, t.cut] : [t.title, t.text];
  if (IS_EMBEDDED) {
    return (
      <div class="card stack narrow">
        <h1>{why === 'cut' ? title : t.expiredTitle}</h1>
        <p class="muted">{t.reload}</p>
      </div>
    );
  }

  return (
    <form class="card stack narrow" onSubmit={submitting(() => signIn(tokenIn(key)))}>
      <h1>{title}</h1>
      <p class="muted">{text}</p>
      <TextField
        type="password"
        label={t.key}
        value={key}
        onChange={setKey}
        required
        error={(why === 'unknownKey' || why === 'noScope') && t[why]}
      />
      <button class="primary">{t.submit}</button>
    </form>
  );
}
