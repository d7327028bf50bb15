import { batch } from '@preact/signals';
import { useQuery } from '@tanstack/preact-query';
import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { api } from './api.js';
import { SecretDialog } from './dialogs/secret-dialog.js';
import { language, useTexts } from './i18n/index.js';
import { IS_EMBEDDED } from './look.js';
import { Header } from './pages/header.js';
import { ReceiverPage } from './pages/receiver-page.js';
import { ReceiversPage } from './pages/receivers-page.js';
import { SignInPage } from './pages/sign-in-page.js';
import { arrive, place } from './place.js';
import { againAfter, type Resource, Scope } from './requests.js';
import { account, isOpen, token } from './session.js';
import { Progress } from './ui/notice.js';

/** Looks up the token's account. No account data is shown until that is known. */
function useOpening(): Resource<unknown> {
  const given = token.value;
  const me = useQuery({
    queryKey: ['me', given],
    queryFn: api.me,
    enabled: given !== undefined && !isOpen(),
    gcTime: 0,
    refetchInterval: ({ state: { error } }) => error !== null && againAfter(error),
  });
  useEffect(() => {
    if (!me.data || !given) return;
    const previousId = account.peek()?.id;
    batch(() => {
      account.value = { id: me.data.account_id, isReadOnly: me.data.read_only, token: given };
      arrive(previousId);
    });
  }, [me.data, given]);
  return { data: undefined, error: me.error };
}

export function App(): VNode {
  const t = useTexts();
  const opening = useOpening();
  const { receiver } = place.value;

  useEffect(() => {
    document.documentElement.lang = language.value;
    document.title = `${t.title} · O·LESA`;
  }, [t]);

  return (
    <>
      {!IS_EMBEDDED && <Header />}
      <main>
        {!token.value ? <SignInPage /> : !isOpen() && <Progress of={opening} />}
        {account.value && (
          // The key resets all state when the account or receiver changes. Hiding the page keeps what was typed.
          <div key={`${account.value.id} ${receiver ?? ''}`} class="stack" hidden={!isOpen()}>
            <Scope.Provider value={{ id: account.value.id, isOpen: isOpen() }}>
              {receiver ? <ReceiverPage id={receiver} /> : <ReceiversPage />}
            </Scope.Provider>
          </div>
        )}
      </main>
      <SecretDialog />
    </>
  );
}
