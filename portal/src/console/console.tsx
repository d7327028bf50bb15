import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { tokenIn } from '../http.js';
import { language, useTexts } from '../i18n/index.js';
import { Scope, useResource } from '../requests.js';
import { submitting, TextField } from '../ui/field.js';
import { LanguageSwitch } from '../ui/language-switch.js';
import { AccountView, HostView } from './account-view.js';
import { keepActorName } from './actor-name.js';
import { api, keepToken, token, wasRefused } from './api.js';
import { AuditView } from './audit-log.js';
import { MayAct, useLive } from './live.js';
import { NowView } from './now-view.js';
import { RunView } from './run-view.js';
import { SearchField, SearchView } from './search.js';
import { useConsoleTexts } from './texts/index.js';
import { view, ViewLink } from './view.js';

function SignIn(): VNode {
  const t = useConsoleTexts().signIn;
  const [typed, setTyped] = useState('');
  return (
    <form class="card stack narrow" onSubmit={submitting(() => keepToken(tokenIn(typed)))}>
      <h1>{t.title}</h1>
      <p class="muted">{t.text}</p>
      <TextField
        type="password"
        label={t.token}
        value={typed}
        onChange={setTyped}
        required
        error={wasRefused.value && t.refused}
      />
      <button class="primary">{t.submit}</button>
    </form>
  );
}

/** The next person who uses this tab must not act under the previous person's name. */
function leave(): void {
  keepToken('');
  keepActorName('');
}

function Header({ mayAct }: { mayAct?: boolean }): VNode {
  const [t, { signOut, readOnly }] = [useConsoleTexts(), useTexts()];
  return (
    <header class="top">
      <ViewLink to={{}}>{t.title}</ViewLink>
      <div class="row">
        {token.value && <ViewLink to={{ audit: 'all' }}>{t.audit.title}</ViewLink>}
        {mayAct === false && <span class="badge neutral">{readOnly}</span>}
        {token.value && (
          <button class="quiet" onClick={leave}>
            {signOut}
          </button>
        )}
        <LanguageSwitch />
      </div>
    </header>
  );
}

function CurrentView(): VNode {
  const { account, host, event, audit, q } = view.value;
  if (event) return <RunView key={event} eventId={event} />;
  if (account) return <AccountView key={account} id={account} />;
  if (host) return <HostView key={host} host={host} />;
  if (audit !== undefined) return <AuditView action={audit} />;
  return q ? <SearchView key={q} term={q} /> : <NowView />;
}

function SignedIn(): VNode {
  const t = useConsoleTexts();
  const me = useResource(['me'], () => api.me()).data;
  const isLost = useLive(['readiness'], () => api.readiness()).error !== null;
  return (
    <MayAct.Provider value={me?.credential === 'platform'}>
      {isLost && (
        <div class="lost notice bad" role="alert">
          <strong>{t.lost}</strong>
        </div>
      )}
      <Header mayAct={me && me.credential === 'platform'} />
      <main>
        <SearchField />
        {!isLost && <CurrentView />}
      </main>
    </MayAct.Provider>
  );
}

export function Console(): VNode {
  const { title } = useConsoleTexts();
  useEffect(() => {
    document.documentElement.lang = language.value;
    document.title = title;
  }, [title]);

  return token.value ? (
    <Scope.Provider key={token.value} value={{ id: token.value, isOpen: true }}>
      <SignedIn />
    </Scope.Provider>
  ) : (
    <>
      <Header />
      <main>
        <SignIn />
      </main>
    </>
  );
}
