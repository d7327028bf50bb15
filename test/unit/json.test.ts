import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { declaredEvent } from '../../src/domain/declared-event.js';
import { declaredEventOf } from '../../src/domain/event.js';
import { haveSameData } from '../../src/domain/json-equality.js';
import { readJson } from '../../src/domain/json.js';
import { runs } from '../support/fuzz.js';

const number = fc.stringMatching(/^-?(0|[1-9]\d{0,30})(\.\d{1,30})?([eE][+-]?\d{1,4})?$/);
const key = fc.oneof(
  fc.nat().map(String),
  fc.constantFrom('__proto__', 'data', ''),
  fc.string({ unit: 'binary' }),
);
const string = (text: fc.Arbitrary<string>) => text.map((each) => JSON.stringify(each));

const between = (open: string, items: string[][], close: string) => [
  open,
  ...items.flatMap((item, n) => (n === 0 ? item : [',', ...item])),
  close,
];

/** JSON as a list of its tokens. */
const { object } = fc.letrec<Record<'value' | 'object', string[]>>((tie) => ({
  value: fc.oneof(
    { depthSize: 'small' },
    fc.oneof(number, string(key), fc.constantFrom('true', 'false', 'null')).map((token) => [token]),
    fc.array(tie('value'), { maxLength: 4 }).map((items) => between('[', items, ']')),
    tie('object'),
  ),
  object: fc
    .uniqueArray(fc.tuple(string(key), tie('value')), { selector: ([name]) => name, maxLength: 5 })
    .map((members) =>
      between(
        '{',
        members.map(([name, value]) => [name, ':', ...value]),
        '}',
      ),
    ),
}));

function bodyWith(data: string, before = '') {
  const given = readJson(`{${before}"account_id":"a","type":"a.b","key":"k","data":${data}}`);
  return declaredEventOf(declaredEvent.parse(given), new Date(0)).body;
}

/** As Python writes it. */
const inAscii = (token: string) =>
  token.replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

test('any object arrives with the same tokens in the same order', () => {
  const space = fc.constantFrom('', ' ', '\r\n\t');
  fc.assert(
    fc.property(object, space, fc.boolean(), (tokens, gap, isEscaped) => {
      const body = bodyWith((isEscaped ? tokens.map(inAscii) : tokens).join(gap));
      expect(String(body).replace(/^.*?,"data":/s, '')).toBe(`${tokens.join('')}}`);
    }),
    runs(300),
  );
});

test('of two members named data, the text is that of the one that was checked', () => {
  expect(String(bodyWith('{"n":2.0}', '"data":{"n":1.0},'))).toMatch(/"data":\{"n":2\.0\}\}$/);
  expect(() => bodyWith('"text"', '"data":{"n":1},')).toThrow('Give a JSON object');
});

test.each([
  ['12', '12.0', true],
  ['1200', '1.2e3', true],
  ['0.05', '5E-2', true],
  ['0', '-0.0e7', true],
  ['{"a":1,"b":2}', '{"b":2,"a":1}', true],
  ['12', '-12', false],
  ['1e400', '1e401', false],
  ['9007199254740993', '9007199254740992', false],
  ['[1,2]', '[2,1]', false],
  ['{"a":null}', '{}', false],
  ['1', '"1e0"', false],
])('%s and %s are the same data: %s', (one, other, isSame) => {
  expect(haveSameData(bodyWith(`{"v":${one}}`), bodyWith(`{"v":${other}}`))).toBe(isSame);
});

test.each([
  ['{"score":NaN}', 'line 1, column 10'],
  ['{\r\n  "a": 1,\r\n}', 'line 3, column 1'],
  ["{'a':1}", 'line 1, column 2'],
  ['{"a":1} // note', 'line 1, column 9'],
  ['{"a":[1', 'line 1, column 8'],
])('%j is malformed at %s', (text, place) => {
  expect(() => readJson(text)).toThrow(place);
});
