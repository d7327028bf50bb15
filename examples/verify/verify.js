import { createHmac, timingSafeEqual } from 'node:crypto';

export function isGenuine(secret, headers, rawBody) {
  const timestamp = headers['x-olesa-timestamp'];
  const hmac = createHmac('sha256', secret)
    .update(timestamp + '.')
    .update(rawBody);
  const expected = Buffer.from('v1=' + hmac.digest('hex'));
  const signed = ['x-olesa-signature', 'x-olesa-signature-previous']
    .map((name) => Buffer.from(headers[name] ?? ''))
    .some((given) => given.length === expected.length && timingSafeEqual(given, expected));
  return (
    signed &&
    Math.abs(Date.now() / 1000 - Number(timestamp)) <= 300 &&
    JSON.parse(rawBody).id === headers['x-olesa-event-id']
  );
}
