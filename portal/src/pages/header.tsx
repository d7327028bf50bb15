import type { VNode } from 'preact';
import { chooseLanguage, type Language, language, useTexts } from '../i18n/index.js';
import { place } from '../place.js';
import { account, isOpen, mayChange, signOut } from '../session.js';
import { Link } from '../ui/link.js';

const LANGUAGE_NAMES: [Language, string][] = [
  ['ru', 'Русский'],
  ['en', 'English'],
];

export function Header(): VNode {
  const t = useTexts();
  return (
    <header class="top">
      <nav aria-label={t.breadcrumb}>
        <ol class="crumbs">
          <li>{t.settings}</li>
          <li>API</li>
          <li>
            {isOpen() && place.value.receiver ? <Link to={{}}>{t.title}</Link> : <strong>{t.title}</strong>}
          </li>
        </ol>
      </nav>
      <div class="row">
        {isOpen() && (
          <>
            <span class="small muted">
              {t.account} <strong>{account.value?.id}</strong>
            </span>
            {!mayChange() && <span class="badge neutral">{t.readOnly}</span>}
            <button class="quiet" onClick={signOut}>
              {t.signOut}
            </button>
          </>
        )}
        <div class="switch" role="group" aria-label={t.language}>
          {LANGUAGE_NAMES.map(([code, name]) => (
            <button
              key={code}
              lang={code}
              aria-pressed={code === language.value}
              onClick={() => chooseLanguage(code)}
            >
              {name}
            </button>
          ))}
        </div>
      </div>
    </header>
  );
}
