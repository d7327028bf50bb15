import { remembered, Store } from './store.js';

export type Refusal = 'expired' | 'unknownKey' | 'noScope';

const KEY = 'olesa-webhooks-token';

/** Takes a link's token out of the address bar, so that it is not bookmarked or shared. */
function takeToken(): string | undefined {
  const token = new URLSearchParams(location.hash.slice(1)).get('token') ?? undefined;
  if (token) history.replaceState(null, '', location.pathname + location.search);
  return token;
}

export const session = new Store<{ token?: string; refusal?: Refusal }>({
  token: remembered('sessionStorage', KEY, takeToken()),
});

export function signIn(token: string): void {
  session.set({ token: remembered('sessionStorage', KEY, token) });
}

export function signOut(refusal?: Refusal): void {
  remembered('sessionStorage', KEY, '');
  session.set({ refusal });
}

export function isLink(token: string): boolean {
  return /^olesa_(link|view)_/.test(token);
}

addEventListener('hashchange', () => {
  const token = takeToken();
  if (token) signIn(token);
});
