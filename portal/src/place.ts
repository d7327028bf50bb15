import { Store } from './store.js';

/** Where the customer is. It lives in the URL's query, so that a reload or Back returns to it. */
export type Place = Partial<
  Record<'receiver' | 'delivery' | 'status' | 'run_id' | 'event_id' | 'offset', string>
>;

const read = (): Place => Object.fromEntries(new URLSearchParams(location.search));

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
