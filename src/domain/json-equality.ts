/** Compares JSON by value. The order of keys and the notation of numbers are ignored, and numbers are not rounded. */
import { findNodeAtLocation, type Node, parseTree } from 'jsonc-parser';

/** Normalises a number to its digits, with no zero at either end, and a power of ten. */
function exactNumber(spelling: string): string {
  const [, sign = '', whole = '', fraction = '', exponent = '0'] =
    /^(-?)(\d+)(?:\.(\d+))?(?:e([+-]?\d+))?$/i.exec(spelling) ?? [];
  const digits = (whole + fraction).replace(/^0+/, '');
  let end = digits.length;
  while (digits[end - 1] === '0') end--;
  const power = BigInt(exponent) + BigInt(digits.length - end - fraction.length);
  return end === 0 ? '0' : `${sign}${digits.slice(0, end)}e${power}`;
}

function canonical({ type, value, offset, length, children = [] }: Node, text: string): string {
  const parts = children.map((child) => canonical(child, text));
  if (type === 'object') return `{${parts.sort().join(',')}}`;
  if (type === 'array') return `[${parts.join(',')}]`;
  if (type === 'property') return parts.join(':');
  return type === 'number' ? exactNumber(text.slice(offset, offset + length)) : JSON.stringify(value);
}

function dataOf(body: Buffer): string | undefined {
  const text = body.toString();
  const data = findNodeAtLocation(parseTree(text) as Node, ['data']);
  return data && canonical(data, text);
}

/** Compares the `data` of two event bodies. */
export const haveSameData = (one: Buffer, other: Buffer): boolean =>
  one.equals(other) || dataOf(one) === dataOf(other);
