import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';

/** A collapsed section that loads nothing until it is opened. */
export function Disclosure({
  title,
  isCard,
  children,
}: {
  title: string;
  isCard?: boolean;
  children: ComponentChildren;
}): VNode {
  const [isOpen, setIsOpen] = useState(false);
  return (
    <details class={isCard ? 'card' : undefined} onToggle={(event) => setIsOpen(event.currentTarget.open)}>
      <summary>{title}</summary>
      {isOpen && <div class="stack">{children}</div>}
    </details>
  );
}
