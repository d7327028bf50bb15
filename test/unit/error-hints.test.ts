import { describe, expect, test } from '@jest/globals';
import { hintOfError } from '../../src/egress/error-hints.js';

describe('errors that loopback cannot produce', () => {
  const coded = (code: string) => Object.assign(new Error('any text'), { code });

  test.each([
    [['EHOSTUNREACH'], 'host_unreachable'],
    [['ENETUNREACH', 'EADDRNOTAVAIL'], 'host_unreachable'],
    [['ENETUNREACH', 'ECONNREFUSED'], 'connection_refused'],
    [['ETIMEDOUT', 'ENETUNREACH'], 'connect_timeout'],
  ])('%j is %s', (codes, hint) => {
    expect(hintOfError(new AggregateError(codes.map(coded)), 'connect')).toBe(hint);
  });

  test.each(['EMFILE', 'ENFILE', 'ENOBUFS', 'ENOMEM'])('%s is our own fault', (code) => {
    expect(hintOfError(coded(code), 'connect')).toBeUndefined();
    expect(hintOfError(new AggregateError([coded('ECONNREFUSED'), coded(code)]), 'connect')).toBeUndefined();
  });
});
