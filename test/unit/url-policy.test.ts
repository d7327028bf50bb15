import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import { URL_PROBLEMS } from '../../src/domain/url-problems.js';
import { createClassifier } from '../../src/egress/address-classifier.js';
import { checkUrl, permittedAddresses } from '../../src/egress/url-policy.js';
import { runs } from '../support/fuzz.js';

// Strings for pure functions. Nothing in this file opens a socket.

const strict = createClassifier({ allowLoopback: false, blockedCidrs: [] });
const lenient = createClassifier({ allowLoopback: true, blockedCidrs: ['127.0.0.2/32'] });
const BASE = 'https://hooks.example.test';

function check(input: string, classify = strict) {
  const result = checkUrl(input, classify);
  return 'url' in result ? { url: result.url.href } : result;
}

test.each([
  [`  ${BASE}/a \r\n`, `${BASE}/a`],
  [`\uFEFF\t${BASE}/a\u00A0`, `${BASE}/a`],
  ['HTTPS://Hooks.Example.TEST/AbC', `${BASE}/AbC`],
  [`${BASE}:443/a`, `${BASE}/a`],
  [BASE, `${BASE}/`],
  ...[`to=${BASE}/a,${BASE}/b`, 'to=hook:https://other.example.test'].map((query) => [
    `${BASE}?${query}`,
    `${BASE}/?${query}`,
  ]),
  ['https://пример.рф/хук', 'https://xn--e1afmkfd.xn--p1ai/%D1%85%D1%83%D0%BA'],
])('%j is stored as %s', (input, url) => {
  expect(check(input)).toEqual({ url });
});

test.each([
  `${BASE}/a?T=a%2Fb&x=1&x=2`,
  `${BASE}/@team/%23?to=a@b&dir=c\\d`,
  `${BASE}./a`,
  `${BASE}/a?next=https://other.example.test/b`,
  `${BASE}/run(1)`,
  'https://a_b.example.test/',
  'https://localhost.example.test/',
  'https://1.0.0.0/',
  'https://[2003::]/',
])('%s is stored unchanged', (url) => {
  expect(check(url)).toEqual({ url });
});

const REFUSED: Record<Exclude<keyof typeof URL_PROBLEMS, 'forbidden_name' | 'too_long'>, string[]> = {
  empty: ['', ' \n'],
  surrounded: [
    ...[
      `"${BASE}/a"`,
      `'${BASE}/a'`,
      `<${BASE}/a>`,
      `«${BASE}/a»`,
      `\`${BASE}/a\``,
      '"hooks.example.test/a"',
    ],
    ...[`[hook](${BASE}/a)`, `[${BASE}/a](${BASE}/a)`, `WEBHOOK_URL=${BASE}/a`, `url: ${BASE}/a`],
    ...[`${BASE}/a"`, `${BASE}/a>`, `${BASE}/a',`, `${BASE}/a)`, `${BASE}/a?b=c"`],
  ],
  doubled: [`${BASE}/a${BASE}/a`, `https://${BASE}/a`, `${BASE}/a?b=c${BASE}/a?b=c`, `${BASE}${BASE}`],
  whitespace: [`${BASE}/a b`, `${BASE}/a\tb`, 'https://hooks.\nexample.test/', 'ht\ttps://@example.test/'],
  invisible: [
    `${BASE}/a\0`,
    `\x01${BASE}`,
    `${BASE}/\x7F`,
    `${BASE}/a\u200B`,
    `${BASE}/\uD83D`,
    `${BASE}/a\uFE0F`,
    `${BASE}/a\u3164`,
  ],
  backslash: [
    'https:\\\\@example.test/',
    'https://\\@example.test/',
    `${BASE}\\@other.test/`,
    `${BASE}/a\\b`,
  ],
  missing_scheme: ['hooks.example.test/a', 'example.test:443/a', '//example.test', 'https:@example.test'],
  not_https: ['ftp://example.test/', 'file:///a', 'http://localhost:3000/', 'http://1.0.0.0/'],
  missing_host: ['https://', 'https:///@example.test/', 'https://?a'],
  credentials: ['https://u:p@example.test/', 'https://@example.test/', 'https://:@example.test/'],
  fragment: [`${BASE}/a#b`, `${BASE}/a#`, `${BASE}#`, `${BASE}/?#`],
  malformed: [`${BASE}:99999/`, 'https://[::1/', 'https://1.2.3.4.5/', 'https://%40example.test/'],
  invalid_host: [
    'https://./',
    'https://localhost../',
    'https://*.example.test/',
    `https://${'a'.repeat(64)}.test/`,
  ],
  port: ['https://1.0.0.0:8443/', `${BASE}:0/`],
  localhost: ['https://localhost/', 'https://a.localhost/', 'https://LOCALHOST./', 'https://ｌocalhost/'],
  forbidden_address: [
    'https://127.1/',
    'https://2130706433/',
    'https://0x7f.1/',
    'https://127.0.0.1./',
    'https://[::1]/',
    'https://[::ffff:10.0.0.1]/',
    'https://169.254.0.1/',
  ],
};

describe.each(Object.entries(REFUSED))('%s', (fault, inputs) => {
  test.each(inputs)('%j is refused', (input) => {
    expect(check(input)).toEqual({ problem: fault });
  });
});

test('each fault has its own sentence', () => {
  const sentences = Object.values(URL_PROBLEMS);
  expect(new Set(sentences).size).toBe(sentences.length);
});

test('the limit of 2,048 characters applies to the stored form', () => {
  const longest = `${BASE}/`.padEnd(2048, 'a');
  expect(check(` ${longest.replace(BASE, `${BASE}:443`)} `)).toEqual({ url: longest });
  for (const input of [`${longest}a`, `${BASE}/${'я'.repeat(400)}`, `${BASE}/${'./'.repeat(100_000)}`]) {
    expect(check(input)).toEqual({ problem: 'too_long' });
  }
});

describe('with loopback allowed', () => {
  test.each([
    'http://localhost:3000/',
    'http://a.localhost./',
    'https://127.0.0.1:8443/',
    'http://[::1]:81/',
  ])('%s is accepted', (url) => {
    expect(check(url, lenient)).toEqual({ url });
  });

  test.each([
    ['http://1.0.0.0/', 'not_https'],
    ['https://1.0.0.0:8443/', 'port'],
    ['https://10.0.0.1/', 'forbidden_address'],
    ['https://127.0.0.2/', 'forbidden_address'],
    ['https://[::ffff:127.0.0.1]/', 'forbidden_address'],
    ['http://u@localhost/', 'credentials'],
  ])('%s is still refused', (input, problem) => {
    expect(check(input, lenient)).toEqual({ problem });
  });
});

test('http and other ports may reach loopback addresses only', () => {
  const addresses = ['1.0.0.0', '10.0.0.1', '127.0.0.1', '1.0.0.0'];
  const permitted = (url: string, classify = strict) => permittedAddresses(new URL(url), addresses, classify);

  expect(permitted(BASE)).toEqual(['1.0.0.0']);
  expect(permitted(BASE, lenient)).toEqual(['1.0.0.0', '127.0.0.1']);
  for (const url of [`${BASE}:8443`, 'http://hooks.example.test:443']) {
    expect(permitted(url)).toEqual([]);
    expect(permitted(url, lenient)).toEqual(['127.0.0.1']);
  }
});

test('any input is either refused or stored in a safe form that is accepted unchanged', () => {
  const pieces = fc.constantFrom(...'/ \\ @ # ? : . .. % %2e [ ] a я 1 :443 \t \0 。 ＠'.split(' '), ' ');
  const noise = fc.oneof(fc.constant(''), fc.string({ unit: pieces, maxLength: 3 }));
  const host = fc.constantFrom('example.test', 'localhost', '127.1', '[::1]', '1.0.0.0');
  const nearlyUrl = fc.tuple(fc.constant('https://'), noise, host, noise, fc.constant('/'), noise);
  const inputs = fc.oneof(
    { weight: 9, arbitrary: nearlyUrl.map((parts) => parts.join('')) },
    { weight: 1, arbitrary: fc.string({ unit: 'binary' }) },
  );
  let accepted = 0;

  const property = fc.property(inputs, (input) => {
    const result = check(input);
    if ('problem' in result) return;
    accepted += 1;
    const url = new URL(result.url);
    expect(input).not.toContain('#');
    expect(url).toMatchObject({ protocol: 'https:', username: '', password: '' });
    expect(url.hostname).not.toMatch(/^(127\.[\d.]+|\[::1\]|(.*\.)?localhost\.*)$/);
    expect(check(result.url)).toEqual(result);
  });
  fc.assert(property, runs(3000));
  expect(accepted).toBeGreaterThan(100);
});
