import { indexIn, stepsOf } from './event-path.js';
import { isContainer } from './json.js';

export type Scalar = string | number | boolean | null;

/** What a path holds, indexed so that a condition need not walk a long list. A list counts as its items. */
export interface Found {
  exists: boolean;
  scalars: Set<Scalar>;
  /** The numbers and decimal strings, by their nearest double. */
  numbers: Map<number, Scalar[]>;
  /** The least and the greatest key of `numbers`, if it has any. */
  extremes: number[];
}

export const isDecimal = (text: string): boolean => /^-?\d+(\.\d+)?$/.test(text);

const doubleOf = (value: Scalar): number =>
  typeof value === 'number' || (typeof value === 'string' && isDecimal(value)) ? Number(value) : NaN;

/** A double may round a number of over 15 digits. An event's body has no white space. */
const LONG_NUMBER = /(?<=[:,[])-?[\d.]{16,}(?=[,\]}])/;
const STRING_OR_LONG_NUMBER = new RegExp(`"[^"\\\\]*(?:\\\\.[^"\\\\]*)*"|${LONG_NUMBER.source}`, 'g');

/** Reads long numbers as decimal strings, which a filter compares exactly. */
function parse(text: string): unknown {
  const quoted = (token: string): string => (token.startsWith('"') ? token : `"${token}"`);
  return JSON.parse(LONG_NUMBER.test(text) ? text.replace(STRING_OR_LONG_NUMBER, quoted) : text);
}

/** An event's body for filters to look at. Each path is read once, however many filters ask for it. */
export class FilteredBody {
  private parsed?: unknown;
  private readonly found = new Map<string, Found>();

  constructor(private readonly bytes: Buffer) {}

  at(path: string): Found {
    const found =
      this.found.get(path) ?? indexOf(valuesAt((this.parsed ??= parse(this.bytes.toString())), path));
    this.found.set(path, found);
    return found;
  }
}

function indexOf(values: unknown[]): Found {
  const scalars = new Set<Scalar>();
  const add = (value: unknown): unknown => isContainer(value) || scalars.add(value as Scalar);
  for (const value of values) {
    if (Array.isArray(value)) value.forEach(add);
    else add(value);
  }

  const numbers = new Map<number, Scalar[]>();
  let [least, greatest] = [Infinity, -Infinity];
  for (const value of scalars) {
    const double = doubleOf(value);
    if (isNaN(double)) continue;
    const alike = numbers.get(double);
    if (alike) alike.push(value);
    else numbers.set(double, [value]);
    least = Math.min(least, double);
    greatest = Math.max(greatest, double);
  }
  return { exists: values.length > 0, scalars, numbers, extremes: numbers.size > 0 ? [least, greatest] : [] };
}

/** In a list, a name that is not an index is looked up in each item. */
function valuesAt(body: unknown, path: string): unknown[] {
  const underDottedNames: unknown[] = [];
  let level = [body];
  for (const { name, rest } of stepsOf(path)) {
    const [next, isIndex] = [[] as unknown[], indexIn(name) !== undefined];
    const lookIn = (value: unknown): void => {
      if (!isContainer(value) || (Array.isArray(value) && !isIndex)) return;
      if (Object.hasOwn(value, name)) next.push(value[name]);
      if (rest !== name && Object.hasOwn(value, rest)) underDottedNames.push(value[rest]);
    };
    for (const value of level) {
      if (Array.isArray(value) && !isIndex) value.forEach(lookIn);
      else lookIn(value);
    }
    level = next;
  }
  return level.concat(underDottedNames);
}
