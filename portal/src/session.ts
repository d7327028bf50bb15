import { batch, computed, effect, signal } from '@preact/signals';
import { LOOK, tellParent } from './look.js';
import { forgetLateFailures } from './requests.js';
import { remembered } from './storage.js';

export type Refusal = 'expired' | 'cut' | 'unknownKey' | 'noScope';

const KEY = 'olesa-webhooks-token';

/** Takes a link's token out of the address bar, so that it is not bookmarked or shared. */
function takeToken(): string | undefined {
  const given = new URLSearchParams(location.hash.slice(1).replace('?', '&')).get('token') ?? undefined;
  const query = new URLSearchParams({
    ...Object.fromEntries(new URLSearchParams(location.search)),
    ...LOOK,
  } as Record<string, string>);
  if (given)
    history.replaceState(history.state, '', `${location.pathname}?${query.toString()}`.replace(/\?$/, ''));
  return given;
}

export const token = signal(remembered('sessionStorage', KEY, takeToken()));
export const refusal = signal<Refusal>();

/** Whether a reload would lose a new secret. */
export const holdsSecret = signal(false);

// The host of an embedded page answers by loading a new link, so it is told only when no secret would be lost.
const needsLink = signal(!token.value);
effect(() => {
  if (needsLink.value && !holdsSecret.value) tellParent({ type: 'olesa:expired' });
});

/**
 * The account whose data the page holds, and the token that opened it. It is kept when a link expires, so that typed
 * text is still there with the next link. All other state is dropped when `id` changes.
 */
export const account = signal<{ id: string; isReadOnly: boolean; token: string }>();

export const accountId = computed(() => account.value?.id);
accountId.subscribe(forgetLateFailures);

/** Whether requests may be made, and their answers shown. */
export const isOpen = (): boolean => token.value !== undefined && token.value === account.value?.token;

export const mayChange = (): boolean => account.value?.isReadOnly === false;

export const isLink = (text: string): boolean => /^olesa_(link|view)_/.test(text);

export const refusalOfLink = (text: string): Refusal =>
  /^olesa_[a-z]+_[\w-]{43}$/.test(text) ? 'expired' : 'cut';

export function signIn(next: string): void {
  batch(() => {
    token.value = remembered('sessionStorage', KEY, next);
    refusal.value = undefined;
    needsLink.value = false;
  });
}

export function refuse(why: Refusal | undefined): void {
  remembered('sessionStorage', KEY, '');
  batch(() => {
    token.value = undefined;
    refusal.value = why;
    needsLink.value = why === 'expired';
  });
}

export function signOut(): void {
  refuse(undefined);
  account.value = undefined;
}

addEventListener('hashchange', () => {
  const given = takeToken();
  if (given) signIn(given);
});

// Back may restore this page from the browser's cache, even after a sign-out or after another link was opened.
addEventListener('pagehide', () => (token.value = undefined));
addEventListener('pageshow', ({ persisted }) => {
  if (persisted) location.reload();
});
