import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { api } from '../api.js';
import { language, useTexts } from '../i18n/index.js';
import { useResource } from '../requests.js';
import { SNIPPETS } from '../snippets.js';
import { Copyable } from '../ui/copyable.js';
import { Disclosure } from '../ui/disclosure.js';

type Platform = keyof typeof SNIPPETS;

export function VerifyGuide(): VNode {
  const t = useTexts().verify;
  const [shown, setShown] = useState<Platform>('Node.js');
  const addresses = useResource(['egress'], () => api.egressIps()).data?.data ?? [];
  return (
    <>
      <Disclosure title={t.title} isCard>
        <p class="muted">{t.text}</p>
        <a href={`guide-${language.value}.html`} target="_blank" rel="noreferrer">
          {t.guide}
        </a>
        <div class="switch">
          {(Object.keys(SNIPPETS) as Platform[]).map((name) => (
            <button key={name} aria-pressed={name === shown} onClick={() => setShown(name)}>
              {name}
            </button>
          ))}
        </div>
        <Copyable text={SNIPPETS[shown]} kind="snippet" />
      </Disclosure>
      {addresses.length > 0 && (
        <Disclosure title={t.addresses} isCard>
          <p class="muted">{t.addressesText}</p>
          <Copyable text={addresses.join('\n')} kind="text" />
        </Disclosure>
      )}
    </>
  );
}
