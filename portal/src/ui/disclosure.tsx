import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';

/** Something that is out of the way until wanted, and loads nothing before. */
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
