import type { VNode } from 'preact';
import { useTexts } from '../i18n/index.js';
import { place } from '../place.js';
import { account, isOpen, mayChange, signOut } from '../session.js';
import { LanguageSwitch } from '../ui/language-switch.js';
import { Link } from '../ui/link.js';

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
        <LanguageSwitch />
      </div>
    </header>
  );
}
