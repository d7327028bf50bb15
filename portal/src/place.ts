import { signal } from '@preact/signals';
import { en } from './i18n/en.js';
import { LOOK } from './look.js';
import { account } from './session.js';

/**
 * The customer's current view. It is kept in the URL's query, so that a reload or Back returns to it. `pages` has the
 * cursors of the journal pages that led here, separated by commas.
 */
export type Place = Partial<
  Record<'receiver' | 'delivery' | 'status' | 'run_id' | 'event_id' | 'pages', string>
>;

/** The state that is stored in each browser history entry. */
interface Visit {
  accountId?: string;
  /** Whether the entry before it is the same place without the dialog. */
  isDialog?: boolean;
}

const visit = (): Visit => (history.state as Visit | null) ?? {};

/** Drops an unknown status, because the filter could not show what is wrong with it. */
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

/** A delivery dialog uses one history entry, even if it shows several deliveries in turn. */
export function go(next: Place): void {
  if (place.value.delivery && next.delivery) write('replaceState', next, visit().isDialog);
  else write('pushState', next, Boolean(next.delivery));
}

export function closeDelivery(): void {
  if (visit().isDialog) history.back();
  else write('replaceState', { ...place.value, delivery: undefined });
}

/**
 * Follows the address bar, unless the address belongs to another account. Its account is the one stored in the history
 * entry, or else `previousId`.
 */
export function arrive(previousId?: string): void {
  const { accountId = previousId, isDialog } = visit();
  if (accountId && accountId !== account.peek()?.id) write('replaceState', {});
  else write('replaceState', read(), isDialog);
}

// An entry with no state is a link that was just opened, whose account is not known yet.
addEventListener('popstate', () => visit().accountId && arrive());
