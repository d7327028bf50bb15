import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { SecretDialog } from './dialogs/secret-dialog.js';
import { chooseLanguage, type Language, language, useTexts } from './i18n/index.js';
import { ReceiverPage } from './pages/receiver-page.js';
import { ReceiversPage } from './pages/receivers-page.js';
import { SignInPage } from './pages/sign-in-page.js';
import { place } from './place.js';
import { isLink, session, signOut } from './session.js';
import { Link } from './ui/link.js';

const LANGUAGE_NAMES: [Language, string][] = [
  ['ru', 'Русский'],
  ['en', 'English'],
];

export function App(): VNode {
  const t = useTexts();
  const { token, refusal } = session.use();
  const { receiver } = place.use();

  useEffect(() => {
    document.documentElement.lang = language.value;
    document.title = `${t.title} · O·LESA`;
  }, [t]);

  return (
    <>
      <header class="top">
        <nav aria-label={t.breadcrumb}>
          <ol class="crumbs">
            <li>{t.settings}</li>
            <li>API</li>
            <li>{token && receiver ? <Link to={{}}>{t.title}</Link> : <strong>{t.title}</strong>}</li>
          </ol>
        </nav>
        <div class="row">
          {token && !isLink(token) && (
            <button class="quiet" onClick={() => signOut()}>
              {t.signOut}
            </button>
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
      {/* Keyed, so that nothing of one account or receiver is left on the screen for the next. */}
      <main key={`${token ?? ''} ${receiver ?? ''}`}>
        {!token ? (
          <SignInPage refusal={refusal} />
        ) : receiver ? (
          <ReceiverPage id={receiver} />
        ) : (
          <ReceiversPage />
        )}
      </main>
      <SecretDialog />
    </>
  );
}
