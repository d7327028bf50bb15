import { useLayoutEffect, useState } from 'preact/hooks';

/** A value outside the component tree. Components that `use` it render again when it is set. */
export class Store<T> {
  private readonly listeners = new Set<(value: T) => void>();

  constructor(public value: T) {}

  set(value: T): void {
    this.value = value;
    for (const listener of this.listeners) listener(value);
  }

  use(): T {
    const [, listener] = useState(this.value);
    useLayoutEffect(() => {
      this.listeners.add(listener);
      return () => void this.listeners.delete(listener);
    }, []);
    return this.value;
  }
}

/** Reads a key, after writing it if a value is given. An embedded page may be denied storage, and works without. */
export function remembered(
  storage: 'localStorage' | 'sessionStorage',
  key: string,
  value?: string,
): string | undefined {
  try {
    if (value !== undefined) window[storage].setItem(key, value);
    return window[storage].getItem(key) ?? undefined;
  } catch {
    return value;
  }
}
