import { expect, test } from '@jest/globals';
import { VARIABLES } from '../../src/cli/variables.js';
import { HINTS } from '../../src/domain/outcome.js';
import { PROBLEMS } from '../../src/domain/problem.js';
import { docPage } from '../support/docs.js';

test.each([
  ['errors.md', 'code', PROBLEMS],
  ['errors.md', 'hint', HINTS],
  ['settings.md', 'variable', VARIABLES.shape],
])('%s lists every %s', (page, _, names) => {
  expect(Object.keys(names).filter((name) => !docPage(page).includes(`\`${name}\``))).toEqual([]);
});
