import { signal } from '@preact/signals';
import { en } from './i18n/en.js';
import { LOOK } from './look.js';
import { account } from './session.js';

/**
 * Where the customer is. It lives in the URL's query, so that a reload or Back returns to it. `pages` has the cursor of
 * each journal page on the way here, with commas between.
 */
export type Place = Partial<
  Record<'receiver' | 'delivery' | 'status' | 'run_id' | 'event_id' | 'pages', string>
>;

/** What each entry of the history remembers. */
interface Visit {
  accountId?: string;
  /** Whether the entry before it is the same place without the dialog. */
  isDialog?: boolean;
}

const visit = (): Visit => (history.state as Visit | null) ?? {};

/** A status that no control could have set is dropped, since no control could show its fault. */
function read(): Place {
  const { status = '', ...rest }: Place = Object.fromEntries(new URLSearchParams(location.search));
  return { ...rest, status: Object.hasOwn(en.journal.filters, status) ? status : '' };
}

export const place = signal(read());

export function hrefOf(next: Place): string {
  const query = new URLSearchParams(
    Object.entries({ ...next, ...LOOK }).filter(([, value]) => value),
  ).toString();
  return location.pathname + (query && `?${query}`);
}

function write(how: 'pushState' | 'replaceState', next: Place, isDialog?: boolean): void {
  history[how]({ accountId: account.peek()?.id, isDialog } satisfies Visit, '', hrefOf(next));
  place.value = read();
}

/** A delivery's dialog is one entry of the history, whichever deliveries it shows in turn. */
export function go(next: Place): void {
  if (place.value.delivery && next.delivery) write('replaceState', next, visit().isDialog);
  else write('pushState', next, Boolean(next.delivery));
}

export function closeDelivery(): void {
  if (visit().isDialog) history.back();
  else write('replaceState', { ...place.value, delivery: undefined });
}

/** Follows the address bar, unless it holds a place of another account: the entry's own, or else `previousId`. */
export function arrive(previousId?: string): void {
  const { accountId = previousId, isDialog } = visit();
  if (accountId && accountId !== account.peek()?.id) write('replaceState', {});
  else write('replaceState', read(), isDialog);
}

// An entry with no state is a link that was just opened, whose account is not known yet.
addEventListener('popstate', () => visit().accountId && arrive());
