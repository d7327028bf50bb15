const MAX_DEPTH = 200;
const MAX_VALUES = 1_000_000;

const [QUOTE, BACKSLASH, COMMA, SPACE] = [0x22, 0x5c, 0x2c, 0x20];
const isOpening = (code: number): boolean => code === 0x5b || code === 0x7b;
const isClosing = (code: number): boolean => code === 0x5d || code === 0x7d;

/** Says which limit a JSON text exceeds, if any. It makes one pass, builds no values, and does not check the syntax. */
export function excessInJson(text: string): string | undefined {
  let [depth, values, isFirstAwaited] = [0, 1, false];
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code <= SPACE) continue;
    if (code === COMMA || (isFirstAwaited && !isClosing(code))) values++;
    isFirstAwaited = isOpening(code);
    if (isFirstAwaited) depth++;
    else if (isClosing(code)) depth--;
    else if (code === QUOTE) {
      for (at++; at < text.length && text.charCodeAt(at) !== QUOTE; at++)
        if (text.charCodeAt(at) === BACKSLASH) at++;
    }
    if (depth > MAX_DEPTH) return `Nest the JSON at most ${MAX_DEPTH} deep.`;
    if (values > MAX_VALUES) return 'Send JSON of at most 1,000,000 values.';
  }
  return undefined;
}
