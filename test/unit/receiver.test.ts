import { expect, test } from '@jest/globals';
import { verifyWebhook, WebhookVerificationError } from '../../packages/receiver/src/index.js';
import { SECRET, signed } from '../support/signed.js';

const AT = 1_790_067_600;
const { event, body, headers } = signed({ timestamp: AT });
const verify = (changes: object) =>
  verifyWebhook({ secret: SECRET, headers, body, now: new Date(AT * 1000), ...changes });
const having = (name: string, value?: unknown) => ({ headers: { ...headers, [name]: value } });
const after = (seconds: number) => ({ now: new Date((AT + seconds) * 1000) });
const renamed = (rename: (name: string) => string, wrap = (value: string): unknown => value) => ({
  headers: Object.fromEntries(Object.entries(headers).map(([name, value]) => [rename(name), wrap(value)])),
});

test.each<[string, object]>([
  ['a string', {}],
  ['a Buffer', { body: Buffer.from(body) }],
  ['an ArrayBuffer', { body: new TextEncoder().encode(body).buffer }],
  ["Node's headers", renamed((name) => name.toLowerCase())],
  [
    "Node's distinct headers",
    renamed(
      (name) => name.toLowerCase(),
      (value) => [value],
    ),
  ],
  ['Fetch headers', { headers: new Headers(headers) }],
  ['one of several secrets', { secret: ['whsec_other', undefined, SECRET] }],
  ['a secret read from a file', { secret: `${SECRET}\n` }],
  ['five minutes late', after(300)],
  ['five minutes early', after(-300)],
  [
    'the previous signature',
    {
      headers: {
        ...signed({ secret: 'whsec_new', timestamp: AT, event }).headers,
        'X-Olesa-Signature-Previous': headers['X-Olesa-Signature'],
      },
    },
  ],
])('%s verifies', (_, changes) => {
  expect(verify(changes)).toEqual(event);
});

const VECTOR = {
  secret: 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
  body: '{"test": 2432232314}',
  now: new Date(1_614_265_330_000),
  headers: {
    ...headers,
    'X-Olesa-Timestamp': '1614265330',
    'X-Olesa-Signature': 'v1=2e37df5d4a028c51a7f3133d64ae1e300d2c2c900f1b1d49d4369ad2530f8964',
  },
};

test.each<[string, string, object]>([
  ['no secret', 'missing_secret', { secret: undefined }],
  [
    'an empty secret that the sender also used',
    'missing_secret',
    { secret: [''], ...signed({ secret: '', timestamp: AT }) },
  ],
  ['a parsed body', 'body_not_raw', { body: event }],
  ['no body', 'body_not_raw', { body: undefined }],
  ['no headers', 'missing_header', { headers: undefined }],
  ...Object.keys(headers).map((name): [string, string, object] => [
    `no ${name}`,
    'missing_header',
    having(name),
  ]),
  ['a timestamp in words', 'invalid_timestamp', signed({ timestamp: 'NaN' })],
  ['another secret', 'signature_mismatch', { secret: 'whsec_other' }],
  ['a changed body', 'signature_mismatch', { body: `${body}\n` }],
  ['a changed timestamp', 'signature_mismatch', having('X-Olesa-Timestamp', String(AT + 1))],
  ['a short signature', 'signature_mismatch', having('X-Olesa-Signature', 'v1=')],
  ['a signature of wide characters', 'signature_mismatch', having('X-Olesa-Signature', 'é'.repeat(67))],
  ['a stale request', 'timestamp_out_of_range', after(301)],
  ['a request from the future', 'timestamp_out_of_range', after(-301)],
  ['an invalid clock', 'timestamp_out_of_range', { now: new Date(NaN) }],
  ['the published vector, which is signed but no event,', 'invalid_body', VECTOR],
  ['another event id', 'event_id_mismatch', having('X-Olesa-Event-Id', 'other')],
])('%s is refused as %s', (_, reason, changes) => {
  expect(() => verify(changes)).toThrow(WebhookVerificationError);
  expect(() => verify(changes)).toThrow(expect.objectContaining({ reason }));
});

test('a parsed body is told to be raw', () => {
  expect(() => verify({ body: event })).toThrow('raw bytes');
});
