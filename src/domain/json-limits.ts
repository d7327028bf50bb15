import { closingQuote, COMMA, isClosing, isOpening, QUOTE } from './json-text.js';

const MAX_DEPTH = 200;
const MAX_VALUES = 1_000_000;

const SPACE = 0x20;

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
    else if (code === QUOTE) at = closingQuote(text, at);
    if (depth > MAX_DEPTH) return `Nest the JSON at most ${MAX_DEPTH} deep.`;
    if (values > MAX_VALUES) return 'Send JSON of at most 1,000,000 values.';
  }
  return undefined;
}
