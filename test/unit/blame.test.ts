import { expect, test } from '@jest/globals';
import { blame, type Evidence, type Failure, type Verdict } from '../../src/scheduling/blame.js';

const NOT_OURS: Verdict = { is: 'not_ours' };
const ours = (cause: string) => ({ is: 'ours', cause });
const needs = (what: string) => ({ is: 'unknown', needs: what });

/** Each failure runs from second 100 to second 115. */
const period = (from: number, to: number) => ({ from: from * 1000, to: to * 1000 });
const worked = (seconds: number) => ({
  workedAt: { resolver: seconds * 1000, proxy: seconds * 1000, network: seconds * 1000 },
});
const hosts = (addresses: string[], testedAt: number, failedAt = testedAt) => ({
  otherHosts: {
    failed: addresses.map((address) => ({ addresses: [address], failedAt: failedAt * 1000 })),
    testedAt: testedAt * 1000,
    areTooFew: new Set(addresses).size < 2,
  },
});
const down = (dependency: string, to = Infinity) => ({ outages: { [dependency]: period(50, to) } });
const verdict = (failure: Partial<Failure>, evidence: Partial<Evidence>) =>
  blame(
    { ...period(100, 115), suspects: [], ...failure },
    { freezes: [], outages: {}, ...worked(50), ...evidence },
  );

test.each([
  ['none', [], NOT_OURS],
  ['one up to the deadline', [period(101, 115)], ours('freeze')],
  ['one that ends early but takes a third of the time', [period(100, 105)], ours('freeze')],
  ['several that add up', [period(100, 102), period(105, 107)], ours('freeze')],
  ['a hiccup', [period(113.5, 115)], NOT_OURS],
  ['a long one that barely overlaps', [period(60, 101)], NOT_OURS],
  ['one after the failure', [period(115, 140)], NOT_OURS],
])('freezes: %s', (_name, freezes, expected) => {
  expect(verdict({}, { freezes })).toEqual(expected);
});

test('a hiccup does not excuse a short timeout either', () => {
  expect(verdict(period(100, 102), { freezes: [period(100, 101.5)] })).toEqual(NOT_OURS);
});

test.each(['resolver', 'proxy'] as const)('the %s must answer after the failure', (suspect) => {
  const failure = { suspects: [suspect] };
  expect(verdict(failure, worked(114))).toEqual(needs(suspect));
  expect(verdict(failure, worked(116))).toEqual(NOT_OURS);
  expect(verdict(failure, down(suspect))).toEqual(ours(suspect));
  expect(verdict(failure, { ...down(suspect, 101), ...worked(116) })).toEqual(ours(suspect));
  expect(verdict(failure, { ...down(suspect, 99), ...worked(116) })).toEqual(NOT_OURS);
  expect(verdict({}, down(suspect))).toEqual(NOT_OURS);
});

test.each([
  ['nothing is known', {}, needs('network')],
  ['a connection since', worked(116), NOT_OURS],
  ['dead hosts, but no test since', hosts(['a', 'b'], 114), needs('network')],
  ['too few hosts just now', hosts(['a'], 114), NOT_OURS],
  ['too few hosts a while ago', hosts(['a'], 110), needs('network')],
  ['too few hosts, with the resolver down', { ...hosts([], 116), ...down('resolver') }, ours('resolver')],
  ['an outage, with no hosts listed', down('network'), needs('other_hosts')],
  ['an outage', { ...down('network'), ...hosts(['a', 'b'], 60) }, ours('network')],
  [
    'the end of an outage',
    { ...down('network', 101), ...hosts(['a', 'b'], 60), ...worked(116) },
    ours('network'),
  ],
  ['an earlier outage', { ...down('network', 99), ...hosts(['a', 'b'], 60), ...worked(116) }, NOT_OURS],
  [
    'an outage, but its other hosts share an address',
    { ...down('network'), ...hosts(['a', 'a'], 116) },
    NOT_OURS,
  ],
  [
    'an outage, but its other hosts failed before it',
    { ...down('network'), ...hosts(['a', 'b'], 40) },
    needs('network'),
  ],
])('no connection, and %s', (_name, evidence, expected) => {
  expect(verdict({ suspects: ['network'] }, evidence)).toEqual(expected);
});

test("a proxy's demand for a password is ours unless another host connects", () => {
  const failure: Partial<Failure> = { suspects: ['network'], wantsPassword: true };
  expect(verdict(failure, hosts([], 114))).toEqual(needs('network'));
  expect(verdict(failure, hosts([], 116))).toEqual(ours('network'));
  expect(verdict(failure, worked(116))).toEqual(NOT_OURS);
});

test('a known outage excuses a failure without waiting for the other suspect', () => {
  const evidence = { ...down('network'), ...hosts(['a', 'b'], 60) };
  expect(verdict({ suspects: ['proxy', 'network'] }, evidence)).toEqual(ours('network'));
});
