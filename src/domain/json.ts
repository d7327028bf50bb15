/**
 * JSON that is passed on to customers keeps its original text. `JSON.parse` would round numbers, sort keys that look
 * like integers, and drop all but the last value of a repeated key.
 */
import { type JSONPath, visit } from 'jsonc-parser';
import { excessInJson } from './json-limits.js';
import { JsonText } from './json-text.js';
import { Problem } from './problem.js';

/** The members whose text is kept, in a body or in the items of a batch. */
const KEPT: unknown[] = ['data', 'example', 'webhook_metadata', 'schema', 'filter', 'template'];

type Container = Record<string | number, unknown>;

export const isContainer = (value: unknown): value is Container =>
  typeof value === 'object' && value !== null;
const isObject = (value: unknown): value is Container => isContainer(value) && !Array.isArray(value);

/** Like `JSON.parse`, except that an object under one of the `KEPT` names becomes a `JsonText`. */
export function readJson(text: string): unknown {
  const excess = excessInJson(text);
  if (excess) throw new Problem('body_too_large', excess);
  const body = parse(text);
  if (!isObject(body)) return body;
  const holders = [body, ...Object.values(body).filter(Array.isArray).flat<unknown[][]>()].filter(isObject);
  if (!holders.some((holder) => KEPT.some((name) => isObject(holder[name as string])))) return body;

  // When several members have the same name, `parse` keeps the last.
  for (const [path, kept] of keptTexts(text).reverse()) {
    const holder = path
      .slice(0, -1)
      .reduce<unknown>((value, step) => isContainer(value) && value[step], body);
    const name = path.at(-1) as string;
    if (isObject(holder) && isObject(holder[name]) && !(holder[name] instanceof JsonText))
      holder[name] = kept;
  }
  return body;
}

function parse(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    // The error of `JSON.parse` quotes the text, and does not always give a position.
    const onError = (...[, , , line, column]: number[]): never => {
      throw new Problem(
        'invalid_json',
        `The JSON is malformed at line ${Number(line) + 1}, column ${Number(column) + 1}. Check the quotes and commas. NaN and Infinity are not JSON.`,
      );
    };
    visit(text, { onError }, { disallowComments: true });
    throw new Problem('invalid_json', 'The JSON is malformed.');
  }
}

const isKeptPath = (path: JSONPath): boolean =>
  KEPT.includes(path.at(-1)) && (path.length === 1 || (path.length === 3 && typeof path[1] === 'number'));

function keptTexts(text: string): [JSONPath, JsonText][] {
  const found: [JSONPath, JsonText][] = [];
  let open: { path: JSONPath; tokens: string[]; keys: Set<string>[]; repeatedKey?: JSONPath } | undefined;
  const add = (token: string): void => void open?.tokens.push(token);

  visit(text, {
    onObjectBegin(_offset, _length, _line, _column, pathOf) {
      if (!open && isKeptPath(pathOf())) open = { path: pathOf(), tokens: [], keys: [] };
      open?.keys.push(new Set());
      add('{');
    },
    onObjectProperty(name, _offset, _length, _line, _column, pathOf) {
      if (!open) return;
      const [key, keys] = [name.toWellFormed(), open.keys.at(-1)];
      if (keys?.has(key)) open.repeatedKey ??= [...pathOf().slice(open.path.length), key];
      keys?.add(key);
      add(JSON.stringify(key));
    },
    onObjectEnd() {
      add('}');
      open?.keys.pop();
      if (open?.keys.length !== 0) return;
      found.push([open.path, new JsonText(open.tokens.join(''), open.repeatedKey)]);
      open = undefined;
    },
    onArrayBegin: () => add('['),
    onArrayEnd: () => add(']'),
    onSeparator: add,
    onLiteralValue(value: unknown, offset, length) {
      if (open) add(typeof value === 'string' ? writeJson(value) : text.slice(offset, offset + length));
    },
  });
  return found;
}

/**
 * Like `JSON.stringify`, but writes each `JsonText` unchanged. A lone surrogate becomes U+FFFD, because many parsers
 * refuse it.
 */
export function writeJson(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.toWellFormed());
  if (value instanceof JsonText) return value.text;
  if (Array.isArray(value)) return `[${value.map(writeJson).join(',')}]`;
  if (!isObject(value) || typeof value.toJSON === 'function') return JSON.stringify(value);
  let members = '';
  for (const key of Object.keys(value))
    if (value[key] !== undefined) members += `${members && ','}${writeJson(key)}:${writeJson(value[key])}`;
  return `{${members}}`;
}

export function objectOf(entries: [key: string, value: unknown][]): JsonText {
  return new JsonText(
    `{${entries.map(([key, value]) => `${writeJson(key)}:${writeJson(value)}`).join(',')}}`,
  );
}
