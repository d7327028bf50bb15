const MAX_DEPTH = 200;
const MAX_VALUES = 1_000_000;

const [QUOTE, BACKSLASH, COMMA, SPACE] = [0x22, 0x5c, 0x2c, 0x20];
const isOpening = (byte: number): boolean => byte === 0x5b || byte === 0x7b;
const isClosing = (byte: number): boolean => byte === 0x5d || byte === 0x7d;

/** Says how a JSON text is too much to parse, if it is, in one pass and with no memory. It does not check the syntax. */
export function excessInJson(bytes: Uint8Array): string | undefined {
  let [depth, values, isFirstAwaited] = [0, 1, false];
  for (let at = 0; at < bytes.length; at++) {
    const byte = bytes[at] as number;
    if (byte <= SPACE) continue;
    if (byte === COMMA || (isFirstAwaited && !isClosing(byte))) values++;
    isFirstAwaited = isOpening(byte);
    if (isFirstAwaited) depth++;
    else if (isClosing(byte)) depth--;
    else if (byte === QUOTE) {
      for (at++; at < bytes.length && bytes[at] !== QUOTE; at++) if (bytes[at] === BACKSLASH) at++;
    }
    if (depth > MAX_DEPTH) return `Nest the JSON at most ${MAX_DEPTH} deep.`;
    if (values > MAX_VALUES) return 'Send JSON of at most 1,000,000 values.';
  }
  return undefined;
}
