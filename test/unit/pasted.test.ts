import { expect, test } from '@jest/globals';
import { termIn, uuidIn } from '../../portal/src/console/pasted.js';

const ID = '0b9e7c1e-5d0a-4c57-9a53-3f1f4d2b8a10';
const OTHER = '5d1c7a52-0f6b-4a3e-9c58-7b2e4f0a1d63';

test.each([
  [' acme \n', 'acme'],
  ['«acme»,', 'acme'],
  ['account_id: "Acme:eu"', 'Acme:eu'],
  ['run:42', 'run:42'],
  ['ann@example.test', 'ann@example.test'],
  ['https://user:pw@Hooks.example.test/hush?token=hush', 'Hooks.example.test'],
  ['see <https://пример.рф/хук>.', 'пример.рф'],
  ['hooks.example.test:443/hush?token=hush', 'hooks.example.test'],
  ['hooks.example.test.', 'hooks.example.test'],
  ['shop.xn--p1ai/hook/hush', 'shop.xn--p1ai'],
  ['203.0.113.5:8443/hook?key=hush', '203.0.113.5'],
  ['acme.prod:42', 'acme.prod:42'],
  [`"${'ab'.repeat(32)}"`, undefined],
  ['whsec_hush', undefined],
  ['Authorization: Bearer hush', undefined],
])('%j is searched for as %j', (pasted, term) => {
  expect(termIn(pasted)).toBe(term);
});

test.each([
  `{${ID.toUpperCase()}}`,
  ID.replaceAll('-', ''),
  `\u200B${ID}.`,
  `deliver:${ID}:${OTHER}`,
  `Hello, run ${ID} never arrived`,
  `{"receiver_id":"${OTHER}","run_id":"${ID}","msg":"attempt"}`,
])('%j names the id', (pasted) => {
  expect(uuidIn(termIn(pasted)!)).toBe(ID);
});
