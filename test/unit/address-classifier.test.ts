import { describe, expect, test } from '@jest/globals';
import { createClassifier, isCidr } from '../../src/egress/address-classifier.js';

// Strings for a pure function. Nothing in this file opens a socket.

/** Each forbidden range: the public address just below it, its first, its last, and the public one just above. */
const RANGES: [below: string | null, first: string, last: string, above: string | null][] = [
  [null, '0.0.0.0', '0.255.255.255', '1.0.0.0'],
  ['9.255.255.255', '10.0.0.0', '10.255.255.255', '11.0.0.0'],
  ['100.63.255.255', '100.64.0.0', '100.127.255.255', '100.128.0.0'],
  ['126.255.255.255', '127.0.0.0', '127.255.255.255', '128.0.0.0'],
  ['169.253.255.255', '169.254.0.0', '169.254.255.255', '169.255.0.0'],
  ['172.15.255.255', '172.16.0.0', '172.31.255.255', '172.32.0.0'],
  ['191.255.255.255', '192.0.0.0', '192.0.0.255', '192.0.1.0'],
  ['192.0.1.255', '192.0.2.0', '192.0.2.255', '192.0.3.0'],
  ['192.88.98.255', '192.88.99.0', '192.88.99.255', '192.88.100.0'],
  ['192.167.255.255', '192.168.0.0', '192.168.255.255', '192.169.0.0'],
  ['198.17.255.255', '198.18.0.0', '198.19.255.255', '198.20.0.0'],
  ['198.51.99.255', '198.51.100.0', '198.51.100.255', '198.51.101.0'],
  ['203.0.112.255', '203.0.113.0', '203.0.113.255', '203.0.114.0'],
  ['223.255.255.255', '224.0.0.0', '239.255.255.255', null],
  [null, '240.0.0.0', '255.255.255.255', null],
  [
    '2000:ffff:ffff:ffff:ffff:ffff:ffff:ffff',
    '2001::',
    '2001:1ff:ffff:ffff:ffff:ffff:ffff:ffff',
    '2001:200::',
  ],
  [
    '2001:db7:ffff:ffff:ffff:ffff:ffff:ffff',
    '2001:db8::',
    '2001:db8:ffff:ffff:ffff:ffff:ffff:ffff',
    '2001:db9::',
  ],
  ['2001:ffff:ffff:ffff:ffff:ffff:ffff:ffff', '2002::', '2002:ffff:ffff:ffff:ffff:ffff:ffff:ffff', '2003::'],
  [
    '3ffe:ffff:ffff:ffff:ffff:ffff:ffff:ffff',
    '3fff::',
    '3fff:fff:ffff:ffff:ffff:ffff:ffff:ffff',
    '3fff:1000::',
  ],
];

const IPV6_FORMS = [
  ['::', 'unspecified'],
  ['::1', 'loopback'],
  ['::ffff:127.0.0.1', 'IPv4-mapped'],
  ['::ffff:a00:1', 'IPv4-mapped, in hex'],
  ['::7f00:1', 'IPv4-compatible'],
  ['::ffff:0:a00:1', 'IPv4-translated'],
  ['64:ff9b::a00:1', 'NAT64'],
  ['64:ff9b:1::1', 'local NAT64'],
  ['100::1', 'discard'],
  ['100:0:0:1::1', 'dummy prefix'],
  ['5f00::1', 'SRv6'],
  ['fc00::1', 'unique local'],
  ['fdff::1', 'unique local'],
  ['fe80::1', 'link-local'],
  ['fe80::1%eth0', 'link-local with a zone'],
  ['fec0::1', 'site-local'],
  ['ff02::1', 'multicast'],
];

const strict = createClassifier({ allowLoopback: false, blockedCidrs: [] });
const lenient = createClassifier({ allowLoopback: true, blockedCidrs: [] });

describe('by default', () => {
  test.each(RANGES.flatMap(([, first, last]) => [first, last]))('%s is forbidden', (address) => {
    expect(strict(address).allowed).toBe(false);
  });

  const neighbours = RANGES.flatMap(([below, , , above]) => [below, above]).filter((one) => one !== null);
  test.each(neighbours)('%s is public', (address) => {
    expect(strict(address)).toEqual({ allowed: true, loopback: false });
  });

  test.each(IPV6_FORMS)('%s is forbidden: %s', (address) => {
    expect(strict(address).allowed).toBe(false);
  });

  test.each([
    '',
    'example.test',
    '1.0.0',
    '01.0.0.0',
    ' 1.0.0.0',
    '[2003::]',
    '2003::1%eth0',
    '::ffff:1.0.0.0',
  ])('%j is not taken for a public address', (text) => {
    expect(strict(text).allowed).toBe(false);
  });

  test('a refusal gives its reason', () => {
    expect(strict('10.0.0.1')).toEqual({ allowed: false, reason: 'private (RFC 1918)' });
  });
});

describe('with loopback allowed', () => {
  test.each(['127.0.0.0', '127.255.255.255', '::1', '0:0:0:0:0:0:0:1'])('%s is allowed', (address) => {
    expect(lenient(address)).toEqual({ allowed: true, loopback: true });
  });

  test.each(['::ffff:127.0.0.1', '::7f00:1', '::1%lo', '::', '0.0.0.0', '10.0.0.1', '169.254.0.1'])(
    '%s stays forbidden',
    (address) => {
      expect(lenient(address).allowed).toBe(false);
    },
  );
});

describe('blocked ranges', () => {
  test('forbid public and loopback addresses alike', () => {
    const blockedCidrs = ['11.0.0.0/8', '2003::/16', '127.0.0.2/32'];
    const classify = createClassifier({ allowLoopback: true, blockedCidrs });
    const addresses = ['11.0.0.1', '12.0.0.0', '2003::1', '2004::', '127.0.0.2', '127.0.0.1'];
    expect(addresses.filter((one) => classify(one).allowed)).toEqual(['12.0.0.0', '2004::', '127.0.0.1']);
  });

  test('of IPv6 leave IPv4 alone', () => {
    const classify = createClassifier({ allowLoopback: false, blockedCidrs: ['::/0'] });
    expect([classify('2003::').allowed, classify('1.0.0.0').allowed]).toEqual([false, true]);
  });

  test.each(['0.0.0.0/0', '10.0.0.1/32', '::/0', '2003::1/128'])('may be written %s', (text) => {
    expect(isCidr(text)).toBe(true);
  });

  test.each(['', '10.0.0.0', '10.0.0.0/', '10.0.0.0/33', '10.0.0.0/8/8', '10/8', '::/129', 'fe80::%eth0/10'])(
    'may not be written %j',
    (text) => {
      expect(isCidr(text)).toBe(false);
      expect(() => createClassifier({ allowLoopback: false, blockedCidrs: [text] })).toThrow('Not a CIDR');
    },
  );
});
