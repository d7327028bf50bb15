import { randomBytes } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { Keyring } from '../../src/crypto/keyring.js';
import { sign } from '../../packages/receiver/src/signing.js';

test('the published vector, on inputs from the Standard Webhooks project', () => {
  expect(
    sign('whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw', 1614265330, Buffer.from('{"test": 2432232314}')),
  ).toBe('v1=2e37df5d4a028c51a7f3133d64ae1e300d2c2c900f1b1d49d4369ad2530f8964');
});

const [oldKey, newKey] = [randomBytes(32), randomBytes(32)];
const keyring = new Keyring([oldKey]);
const sealed = keyring.seal('whsec_abc', 'receiver');

test('any listed key opens a secret, and the first seals it', () => {
  const rotated = new Keyring([newKey, oldKey]);
  expect(rotated.open(sealed, 'receiver')).toBe('whsec_abc');
  expect(new Keyring([newKey]).open(rotated.seal('whsec_abc', 'receiver'), 'receiver')).toBe('whsec_abc');
  expect(() => new Keyring([newKey]).open(sealed, 'receiver')).toThrow(/OLESA_ENCRYPTION_KEYS lacks the key/);
});

test('a sealed secret opens only unaltered, and only for its receiver', () => {
  expect(keyring.seal('whsec_abc', 'receiver')).not.toBe(sealed);
  expect(() => keyring.open(sealed, 'another')).toThrow(/altered/);
  const flipped = sealed.slice(0, 40) + (sealed[40] === 'A' ? 'B' : 'A') + sealed.slice(41);
  expect(() => keyring.open(flipped, 'receiver')).toThrow(/altered/);
});
