import type { ComponentChildren, VNode } from 'preact';
import { go, hrefOf, type Place } from '../place.js';

export function Link({ to, children }: { to: Place; children: ComponentChildren }): VNode {
  function follow(event: MouseEvent): void {
    // A new tab would have no token, so every click stays in this one.
    event.preventDefault();
    go(to);
  }
  return (
    <a href={hrefOf(to)} onClick={follow}>
      {children}
    </a>
  );
}
