/** Reads a key, after writing it if a value is given. An embedded page may be denied storage, and must still work. */
export function remembered(
  storage: 'localStorage' | 'sessionStorage',
  key: string,
  value?: string,
): string | undefined {
  try {
    if (value !== undefined) window[storage].setItem(key, value);
    return window[storage].getItem(key) || undefined;
  } catch {
    return value;
  }
}
