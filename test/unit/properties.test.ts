import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { verifyWebhook, WebhookVerificationError } from '../../packages/receiver/src/index.js';
import { plainDecimal } from '../../src/domain/cost.js';
import { eventOf, truncate } from '../../src/domain/event.js';
import { reportFields, reportSchema } from '../../src/domain/report.js';
import { runs } from '../support/fuzz.js';
import { SECRET, signed } from '../support/signed.js';

const anyText = fc.string({
  unit: fc.oneof(fc.constantFrom('😀', '\0', '\ud83d', '"'), fc.string({ unit: 'binary', maxLength: 1 })),
});
const valid = {
  account_id: 'acme',
  run_id: '0b9e7c1e-5d0a-4c57-9a53-3f1f4d2b8a10',
  kind: 'k',
  status: 'succeeded',
};

test('truncation keeps exactly the first code points', () => {
  const property = fc.property(anyText, fc.nat(12), (text, limit) => {
    expect(Array.from(truncate(text, limit))).toEqual(Array.from(text).slice(0, limit));
  });
  fc.assert(property, runs(300));
});

test('any output makes a body of valid UTF-8 that reads back as it', () => {
  const property = fc.property(anyText, (output) => {
    const { body } = eventOf(reportSchema.parse({ ...valid, output }), new Date());
    expect(JSON.parse(new TextDecoder('utf-8', { fatal: true }).decode(body)).data.output).toBe(
      output.toWellFormed(),
    );
  });
  fc.assert(property, runs(300));
});

test('any JSON in any field is accepted whole or refused under that field', () => {
  const field = fc.constantFrom(...Object.keys(reportFields.shape));
  const property = fc.property(field, fc.oneof(fc.jsonValue(), anyText), (name, value) => {
    const { data, error } = reportSchema.safeParse({ ...valid, [name]: value });
    if (error) expect(new Set(error.issues.map(({ path }) => path[0]))).toEqual(new Set([name]));
    else expect(JSON.parse(eventOf(data, new Date()).body.toString()).data.kind).toBe(data.kind);
  });
  fc.assert(property, runs(1_000));
});

test('writing out an exponent keeps the value', () => {
  const property = fc.property(
    fc.bigInt(0n, 10n ** 20n),
    fc.integer({ min: -30, max: 30 }),
    (digits, exponent) => {
      const [whole, fraction = ''] = plainDecimal(`${digits}e${exponent}`)!.split('.');
      expect(BigInt(whole! + fraction) * 10n ** BigInt(30 - fraction.length)).toBe(
        digits * 10n ** BigInt(30 + exponent),
      );
    },
  );
  fc.assert(property, runs(300));
});

test('a signed header with anything added or taken away is refused, and only with the typed error', () => {
  const { headers, body } = signed();
  const names = fc.constantFrom(...Object.keys(headers).filter((name) => /^x-olesa/i.test(name)));
  const property = fc.property(names, fc.nat(70), fc.nat(3), anyText, (name, at, removed, added) => {
    const value: string = (headers as any)[name];
    const changed = value.slice(0, at) + added + value.slice(at + removed);
    fc.pre(changed !== value);
    expect(() => verifyWebhook({ secret: SECRET, headers: { ...headers, [name]: changed }, body })).toThrow(
      WebhookVerificationError,
    );
  });
  fc.assert(property, runs(300));
});
