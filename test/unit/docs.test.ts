import { expect, test } from '@jest/globals';
import { SNIPPETS } from '../../portal/src/snippets.js';
import { VARIABLES } from '../../src/cli/variables.js';
import { HINTS } from '../../src/domain/outcome.js';
import { PROBLEMS } from '../../src/domain/problem.js';
import { docPage, snippet } from '../support/docs.js';

test.each([
  ['errors.md', 'code', PROBLEMS],
  ['errors.md', 'hint', HINTS],
  ['settings.md', 'variable', VARIABLES.shape],
])('%s lists every %s', (page, _, names) => {
  expect(Object.keys(names).filter((name) => !docPage(page).includes(`\`${name}\``))).toEqual([]);
});

test("the customers' verifier is the settings page's, which the examples' tests run", () => {
  expect(snippet('customers.md', 'isGenuine').trim()).toBe(SNIPPETS['Node.js']);
});
