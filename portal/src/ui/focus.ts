import type { RefObject } from 'preact';
import { useEffect, useRef } from 'preact/hooks';

/** For a heading that takes the focus when a change of `key` has removed the control that had it. */
export function useFocusAfter(key: unknown): RefObject<HTMLHeadingElement | null> {
  const [heading, last] = [useRef<HTMLHeadingElement>(null), useRef(key)];
  useEffect(() => {
    if (last.current !== key && document.hasFocus() && document.activeElement === document.body)
      heading.current?.focus();
    last.current = key;
  }, [key]);
  return heading;
}
