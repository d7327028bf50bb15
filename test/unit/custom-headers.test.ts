import { validateHeaderName, validateHeaderValue } from 'node:http';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { decodeCursor, encodeCursor } from '../../src/domain/cursor.js';
import { customHeaders } from '../../src/domain/custom-headers.js';
import { runs } from '../support/fuzz.js';

const faultIn = (headers: unknown) => customHeaders.safeParse(headers).error?.issues[0]?.message;

test.each([
  'hOsT',
  'Content-Length',
  'content_type',
  'Transfer-Encoding',
  'Connection',
  'Expect',
  'Upgrade',
  'TE',
  'Proxy-Authorization',
  'X-Olesa-Signature',
  'Webhook-Id',
  'User-Agent',
  '__proto__',
])('%s is refused', (name) => {
  expect(faultIn(JSON.parse(`{"${name}": "x"}`))).toMatch(/the service governs it/);
});

test.each([
  [{ 'X-Key:': 'hush' }, /no colon/],
  [{ 'X-Key': 'hush\r\nHost: other' }, /on one line/],
  [{ 'X-Key': 'hush ключ' }, /ASCII/],
  [{ 'X-Key': 1 }, /as a string/],
  [{ 'X-Key': 'hush', 'x-key': 'hush' }, /once/],
  [{ 'X-Key': 'hush'.repeat(1_024) }, /4096 bytes/],
  [Object.fromEntries(Array.from({ length: 11 }, (_, n) => [`X-${n}`, 'hush'])), /at most 10/],
  [['X-Key: hush'], /an object/],
])('fault %# is named without its value', (headers, message) => {
  expect(faultIn(headers)).toMatch(message);
  expect(faultIn(headers)).not.toContain('hush');
});

test('whatever is accepted, Node can send', () => {
  const text = fc.oneof(fc.string(), fc.string({ unit: 'binary' }), fc.stringMatching(/^[a-z-]{1,8}$/));
  let accepted = 0;
  fc.assert(
    fc.property(text, text, (name, value) => {
      for (const [sent, as] of Object.entries(customHeaders.safeParse({ [name]: value }).data ?? {})) {
        validateHeaderName(sent);
        validateHeaderValue(sent, as);
        accepted++;
      }
    }),
    runs(1_000),
  );
  expect(accepted).toBeGreaterThan(100);
});

test('a cursor is read back as it was written, and nothing else is read as one', () => {
  const place = fc.bigInt(0n, 10n ** 17n).map(String);
  fc.assert(
    fc.property(place, fc.oneof(place, fc.uuid()), fc.string({ minLength: 1 }), (place, id, noise) => {
      const text = encodeCursor({ place, id });
      expect(decodeCursor(text)).toEqual({ place, id });
      expect(decodeCursor(text + noise)).not.toEqual({ place, id });
    }),
    runs(500),
  );
});
