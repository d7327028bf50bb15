import type { ComponentChildren, VNode } from 'preact';

/** Names and their values. One without a value is left out. */
export function Facts({ items }: { items: [string, ComponentChildren][] }): VNode {
  return (
    <dl class="facts">
      {items
        .filter(([, value]) => value)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
