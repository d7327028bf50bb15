import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { excessInJson } from '../../src/domain/json-limits.js';
import { runs } from '../support/fuzz.js';

const depthOf = (value: unknown): number =>
  value && typeof value === 'object' ? 1 + Math.max(0, ...Object.values(value).map(depthOf)) : 0;

test('depth is counted exactly, whatever the strings hold', () => {
  fc.assert(
    fc.property(
      fc.jsonValue({ stringUnit: fc.constantFrom('[', ']', '{', '"', '\\', ',', 'я') }),
      (value) => {
        const within = (levels: number) =>
          '['.repeat(levels) + JSON.stringify(value, null, 1) + ']'.repeat(levels);
        expect(excessInJson(within(200 - depthOf(value)))).toBeUndefined();
        expect(excessInJson(within(201 - depthOf(value)))).toMatch(/deep/);
      },
    ),
    runs(300),
  );
});

test('a million values pass, the list that holds the others included', () => {
  expect(excessInJson(`[${'{ },'.repeat(999_998)}",,"]`)).toBeUndefined();
  expect(excessInJson(`[${'{ },'.repeat(999_998)}{"a":1}]`)).toMatch(/1,000,000/);
});
