import { createHmac, randomBytes } from 'node:crypto';

export function newSecret(): string {
  return `whsec_${randomBytes(32).toString('base64')}`;
}

/** The key is the UTF-8 of the whole secret, its prefix included. */
export function sign(secret: string, timestamp: number, body: Buffer): string {
  return `v1=${createHmac('sha256', secret).update(`${timestamp}.`).update(body).digest('hex')}`;
}

/** The headers that prove one attempt's origin. `timestamp` is in Unix seconds. */
export function signedHeaders(input: {
  eventId: string;
  timestamp: number;
  body: Buffer;
  secret: string;
}): Record<string, string> {
  const { eventId, timestamp, body, secret } = input;
  return {
    'X-Olesa-Event-Id': eventId,
    'X-Olesa-Timestamp': String(timestamp),
    'X-Olesa-Signature': sign(secret, timestamp, body),
  };
}
