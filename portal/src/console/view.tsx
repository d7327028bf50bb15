import { signal } from '@preact/signals';
import type { ComponentChildren, VNode } from 'preact';

/** The current view. It is kept in the URL's query, so that the address can be shared. An empty query means "now". */
export type View = Partial<Record<'account' | 'host' | 'receiver' | 'event' | 'audit', string>>;

const read = (): View => Object.fromEntries(new URLSearchParams(location.search));

export const view = signal(read());
addEventListener('popstate', () => (view.value = read()));

const hrefOf = (to: View): string =>
  `${location.pathname}?${new URLSearchParams(to).toString()}`.replace(/\?$/, '');

export function show(to: View): void {
  history.pushState(null, '', hrefOf(to));
  view.value = read();
}

export function ViewLink({ to, children }: { to: View; children: ComponentChildren }): VNode {
  function follow(event: MouseEvent): void {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    show(to);
  }
  return (
    <a href={hrefOf(to)} onClick={follow}>
      {children}
    </a>
  );
}
