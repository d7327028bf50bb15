import { z } from 'zod';

const MOST_HEADERS = 10;
const MOST_BYTES = 4_096;

const NAME = /^[\w!#$%&'*+.^`|~-]+$/;
const VALUE = /^[\t -~]*$/;

/** Headers that the service sets itself, and headers that control the connection or the message's framing. */
const RESERVED =
  /^(content-.*|proxy-.*|x-olesa-.*|webhook-.*|host|user-agent|transfer-encoding|connection|keep-alive|expect|upgrade|http2-settings|te|trailer|max-forwards|--proto--)$/;

/** Says what is wrong with a customer's headers. It never repeats a value, which may be a credential. */
function faultInHeaders(headers: [name: string, value: unknown][]): string | undefined {
  if (headers.length > MOST_HEADERS) return `Give at most ${MOST_HEADERS} headers.`;
  const seen = new Set<string>();
  let bytes = 0;
  for (const [name, value] of headers) {
    if (!NAME.test(name))
      return 'Give each name by itself, in letters, digits and hyphens, with no colon or space.';
    if (typeof value !== 'string') return 'Give each value as a string.';
    bytes += name.length + value.length;
    if (bytes > MOST_BYTES) return `Shorten the names and values to ${MOST_BYTES} bytes in all.`;
    // Many servers read an underscore as a hyphen.
    if (RESERVED.test(name.toLowerCase().replaceAll('_', '-')))
      return `Remove ${name}: the service governs it.`;
    if (!VALUE.test(value)) return `Write the value of ${name} in printable ASCII, on one line.`;
    if (seen.has(name.toLowerCase())) return `Give ${name} once: letter case does not tell headers apart.`;
    seen.add(name.toLowerCase());
  }
  return undefined;
}

const trimmed = (value: unknown): unknown => (typeof value === 'string' ? value.trim() : value);

export const customHeaders = z.preprocess(
  (given, context) => {
    if (typeof given !== 'object' || given === null || Array.isArray(given)) return given;
    const headers = Object.entries(given).map(([name, value]): [string, unknown] => [
      name.trim(),
      trimmed(value),
    ]);
    const message = faultInHeaders(headers);
    if (message) context.issues.push({ code: 'custom', message, input: undefined });
    return Object.fromEntries(headers);
  },
  z.record(z.string(), z.string(), 'Give an object of names and values, such as {"X-Api-Key": "…"}.'),
);
