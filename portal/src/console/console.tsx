import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { tokenIn } from '../http.js';
import { language, useTexts } from '../i18n/index.js';
import { Scope, useResource } from '../requests.js';
import { submitting, TextField } from '../ui/field.js';
import { LanguageSwitch } from '../ui/language-switch.js';
import { Notice } from '../ui/notice.js';
import { AccountView, HostView, ReceiverView } from './account-view.js';
import { DialogHost } from './actions.js';
import { keepActorName } from './actor-name.js';
import { api, keepToken, token, wasRefused } from './api.js';
import { AuditView } from './audit-log.js';
import { MayAct, useLive } from './live.js';
import { NowView } from './now-view.js';
import { RunView } from './run-view.js';
import { Searching } from './search.js';
import { useConsoleTexts } from './texts/index.js';
import { useVerdict } from './verdict.js';
import { type View, view, ViewLink } from './view.js';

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

function subjectOf({ account, host, receiver, event }: View): VNode | undefined {
  if (event) return <RunView key={event} eventId={event} />;
  if (receiver) return <ReceiverView key={receiver} id={receiver} />;
  if (account) return <AccountView key={account} id={account} />;
  return host ? <HostView key={host} host={host} /> : undefined;
}

/** A fault of ours is shown above every subject, because it may explain what support is looking at. */
function CurrentView(): VNode {
  const [subject, [tone, verdict] = []] = [subjectOf(view.value), useVerdict()];
  const { audit } = view.value;
  if (!subject) return audit === undefined ? <NowView /> : <AuditView action={audit} />;
  return (
    <>
      {tone === 'bad' && <Notice tone="bad">{verdict}</Notice>}
      {subject}
    </>
  );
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
        <DialogHost>
          <Searching>{!isLost && <CurrentView />}</Searching>
        </DialogHost>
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
