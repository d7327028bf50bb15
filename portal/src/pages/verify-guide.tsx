import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { useTexts } from '../i18n/index.js';
import { SNIPPETS } from '../snippets.js';
import { Copyable } from '../ui/copyable.js';

type Platform = keyof typeof SNIPPETS;

export function VerifyGuide(): VNode {
  const t = useTexts().verify;
  const [shown, setShown] = useState<Platform>('Node.js');
  return (
    <details class="card">
      <summary>{t.title}</summary>
      <div class="stack">
        <p class="muted">{t.text}</p>
        <div class="switch">
          {(Object.keys(SNIPPETS) as Platform[]).map((name) => (
            <button key={name} aria-pressed={name === shown} onClick={() => setShown(name)}>
              {name}
            </button>
          ))}
        </div>
        <Copyable text={SNIPPETS[shown]} kind="snippet" />
      </div>
    </details>
  );
}
