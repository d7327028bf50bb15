import { expect, test } from '@jest/globals';
import { hostIn, termsIn } from '../../src/domain/pasted.js';

const ID = '0b9e7c1e-5d0a-4c57-9a53-3f1f4d2b8a10';
const OTHER = '5d1c7a52-0f6b-4a3e-9c58-7b2e4f0a1d63';

test.each([
  [' acme \n', 'acme'],
  ['«acme»,', 'acme'],
  ['nothing arrives for acme.', 'acme'],
  ['{"account_id":"acme"}', 'acme'],
  ['account_id: "Acme:eu"', 'Acme:eu'],
  ['account:acme', 'acme'],
  ['run:42', 'run:42'],
  ['ann@example.test', 'ann@example.test'],
  ['acme.prod:42', 'acme.prod:42'],
  ['https://ops.example.test/console?account=Acme%3Aeu', 'Acme:eu'],
  ['DELETE /v1/platform/accounts/acme 204', 'acme'],
])('%j names the account %j', (pasted, account) => {
  expect(termsIn(pasted).words).toContain(account);
});

test.each([
  ['https://user:hush@Hooks.example.test/hush?token=hush', 'Hooks.example.test'],
  ['see <https://пример.рф/hush>.', 'пример.рф'],
  ['`https://hooks.example.test/hush`', 'hooks.example.test'],
  ['{"url":"https:\\/\\/hooks.example.test\\/hush"}', 'hooks.example.test'],
  ['https://hooks.example.test;', 'hooks.example.test'],
  ['hooks.example.test:443/hush?token=hush', 'hooks.example.test'],
  ['shop.xn--p1ai/hook/hush', 'shop.xn--p1ai'],
  ['https://[2001:db8::1]/hush', '[2001:db8::1]'],
  ['url=hooks.example.test/hush', 'hooks.example.test'],
  ['endpoint:hooks.example.test/hush', 'hooks.example.test'],
  ['localhost:8080', 'localhost'],
  ['localhost', 'localhost'],
])('%j names the host %j, and nothing of its path or password', (pasted, host) => {
  const terms = termsIn(pasted);
  expect([hostIn(pasted), terms.hosts]).toEqual([host, [host]]);
  expect(JSON.stringify(terms)).not.toContain('hush');
});

test.each([
  `{${ID.toUpperCase()}}`,
  ID.replaceAll('-', ''),
  `\u200B${ID}.`,
  `deliver:${OTHER}:${ID}`,
  `req=${OTHER} run=${ID}`,
  `run ${ID} never arrived at https://hooks.example.test/hook`,
  `https://ops.example.test/console?event=${ID}`,
])('%j names the id', (pasted) => {
  expect(termsIn(pasted).ids).toContain(ID);
});

test('a word in a sentence is no host, a secret is no word, and an id in a URL is not quoted back', () => {
  expect(termsIn('com is down').hosts).toEqual([]);
  expect(termsIn('KEY=olesa_key_hush whsec_hush').words).toEqual([]);
  expect(termsIn(`${OTHER} https://hooks.example.test/${ID}`).quotedIds).toEqual([OTHER]);
  expect(hostIn('one.test two.test')).toBe('one.test two.test');
});
