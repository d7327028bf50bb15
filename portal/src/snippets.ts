/** Whole verifiers that need no package. */
export const SNIPPETS = {
  'Node.js': `import { createHmac, timingSafeEqual } from 'node:crypto';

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
}`,
  Python: `import hashlib, hmac, json, time

def is_genuine(secret: str, headers, raw_body: bytes) -> bool:
    timestamp = headers.get("x-olesa-timestamp", "")
    digest = hmac.new(secret.encode(), timestamp.encode() + b"." + raw_body, hashlib.sha256)
    expected = b"v1=" + digest.hexdigest().encode()
    signed = any(
        hmac.compare_digest(headers.get(name, "").encode(), expected)
        for name in ("x-olesa-signature", "x-olesa-signature-previous")
    )
    return (
        signed
        and abs(time.time() - int(timestamp)) <= 300
        and json.loads(raw_body)["id"] == headers.get("x-olesa-event-id")
    )`,
};
