import type { ComponentChildren, VNode } from 'preact';
import type { Resource } from '../requests.js';
import { Progress } from '../ui/notice.js';

interface SectionProps<T> {
  title: string;
  of: Resource<T>;
  action?: ComponentChildren;
  children: (data: T) => ComponentChildren;
}

/** A card that has figures only while they are current. */
export function Section<T>({ title, of, action, children }: SectionProps<T>): VNode {
  return (
    <section class="card stack">
      <div class="spread">
        <h2>{title}</h2>
        {action}
      </div>
      {of.data === undefined ? <Progress of={of} /> : children(of.data)}
    </section>
  );
}
