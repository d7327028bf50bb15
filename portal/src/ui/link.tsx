import type { ComponentChildren, VNode } from 'preact';
import { go, hrefOf, type Place, place } from '../place.js';

/** Without a target, the link is shown as unavailable, but keeps its place and the focus. */
export function Link({ to, children }: { to: Place | false; children: ComponentChildren }): VNode {
  function follow(event: MouseEvent): void {
    // A new tab would have no token, so every click stays in this tab.
    event.preventDefault();
    if (to) go(to);
  }
  return (
    <a href={hrefOf(to || place.value)} aria-disabled={!to || undefined} onClick={follow}>
      {children}
    </a>
  );
}
