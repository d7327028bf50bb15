import { en } from './i18n/en.js';
import { Store } from './store.js';

/** Where the customer is. It lives in the URL's query, so that a reload or Back returns to it. */
export type Place = Partial<
  Record<'receiver' | 'delivery' | 'status' | 'run_id' | 'event_id' | 'offset', string>
>;

/** A status or an offset that no control could have set is dropped, since no control could show its fault. */
function read(): Place {
  const {
    status = '',
    offset = '',
    ...rest
  }: Place = Object.fromEntries(new URLSearchParams(location.search));
  return {
    ...rest,
    status: status in en.journal.statuses ? status : '',
    offset: /^\d{1,9}$/.test(offset) ? offset : '',
  };
}

export const place = new Store(read());

export function hrefOf(next: Place): string {
  const query = new URLSearchParams(Object.entries(next).filter(([, value]) => value)).toString();
  return location.pathname + (query && `?${query}`);
}

export function go(next: Place): void {
  history.pushState(null, '', hrefOf(next));
  place.set(read());
}

addEventListener('popstate', () => place.set(read()));
