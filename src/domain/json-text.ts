export const [QUOTE, COMMA] = [0x22, 0x2c];
const BACKSLASH = 0x5c;

export const isOpening = (code: number): boolean => code === 0x5b || code === 0x7b;
export const isClosing = (code: number): boolean => code === 0x5d || code === 0x7d;

/** The index of the quote that closes the string which opens at `start`. It is the text's length if there is none. */
export function closingQuote(text: string, start: number): number {
  for (let at = text.indexOf('"', start + 1); at !== -1; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at;
  }
  return text.length;
}

/** Splits the text of an object or a list at its own commas. */
function partsOf(text: string): string[] {
  const parts: string[] = [];
  let [start, depth] = [1, 0];
  for (let at = 1; at < text.length - 1; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = closingQuote(text, at);
    else if (isOpening(code)) depth++;
    else if (isClosing(code)) depth--;
    else if (code === COMMA && depth === 0) {
      parts.push(text.slice(start, at));
      start = at + 1;
    }
  }
  if (text.length > 2) parts.push(text.slice(start, -1));
  return parts;
}

function memberOf(part: string): [string, JsonText] {
  const colon = closingQuote(part, 0) + 1;
  return [JSON.parse(part.slice(0, colon)) as string, new JsonText(part.slice(colon + 1))];
}

/**
 * A JSON value's original tokens, with no white space, and with strings escaped in the shortest way. `JSON.parse` would
 * round numbers and sort keys that look like integers. Each level is read when it is first needed.
 */
export class JsonText {
  #members?: Map<string, JsonText>;
  #items?: JsonText[];
  #string?: string;

  constructor(
    readonly text: string,
    /** The path of the first key that appears twice in one object. */
    readonly repeatedKey?: (string | number)[],
  ) {}

  /** An object's members in their original order. Undefined for any other value. */
  get members(): Map<string, JsonText> | undefined {
    if (this.text.startsWith('{')) this.#members ??= new Map(partsOf(this.text).map(memberOf));
    return this.#members;
  }

  /** A list's items. Undefined for any other value. */
  get items(): JsonText[] | undefined {
    if (this.text.startsWith('[')) this.#items ??= partsOf(this.text).map((part) => new JsonText(part));
    return this.#items;
  }

  /** A string's value. Undefined for any other value. */
  get string(): string | undefined {
    if (this.text.startsWith('"')) this.#string ??= JSON.parse(this.text) as string;
    return this.#string;
  }
}
