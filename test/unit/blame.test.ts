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
const hosts = (addresses: string[], accountId = 'other') =>
  addresses.map((address) => ({ accountId, addresses: [address] }));
const round = (addresses: string[], from: number) => ({
  lastRound: { from: from * 1000, hosts: hosts(addresses) },
});
const dead = (addresses: string[], accountId?: string) => ({ unreachable: hosts(addresses, accountId) });
const down = (dependency: string, to = Infinity) => ({ downUntil: { [dependency]: to * 1000 } });
const verdict = (failure: Partial<Failure>, evidence: Partial<Evidence>) =>
  blame(
    { ...period(100, 115), suspects: [], accountId: 'own', ...failure },
    { freezes: [], downUntil: {}, ...worked(50), ...round([], 0), ...dead([]), ...evidence },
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
  ['dead hosts, but no test since', round(['a', 'b'], 114), needs('network')],
  ['too few hosts just now', round(['a'], 114), NOT_OURS],
  ['too few hosts a while ago', round(['a'], 110), needs('network')],
  ['too few hosts, with the resolver down', { ...round([], 116), ...down('resolver') }, ours('resolver')],
  ['an outage', { ...down('network'), ...dead(['a', 'b']) }, ours('network')],
  ['the end of an outage', { ...down('network', 101), ...dead(['a', 'b']), ...worked(116) }, ours('network')],
  ['an earlier outage', { ...down('network', 99), ...dead(['a', 'b']), ...worked(116) }, NOT_OURS],
  [
    'an outage, but its other hosts share an address',
    { ...down('network'), ...dead(['a', 'a']), ...round(['a', 'a'], 116) },
    NOT_OURS,
  ],
  [
    'an outage, but only of its own hosts',
    { ...down('network'), ...dead(['a', 'b'], 'own') },
    needs('network'),
  ],
])('no connection, and %s', (_name, evidence, expected) => {
  expect(verdict({ suspects: ['network'] }, evidence)).toEqual(expected);
});

test("a proxy's demand for a password is ours unless another host connects", () => {
  const failure: Partial<Failure> = { suspects: ['network'], wantsPassword: true };
  expect(verdict(failure, round([], 114))).toEqual(needs('network'));
  expect(verdict(failure, round([], 116))).toEqual(ours('network'));
  expect(verdict(failure, worked(116))).toEqual(NOT_OURS);
});

test('a known outage excuses a failure without waiting for the other suspect', () => {
  const evidence = { ...down('network'), ...dead(['a', 'b']) };
  expect(verdict({ suspects: ['proxy', 'network'] }, evidence)).toEqual(ours('network'));
});
