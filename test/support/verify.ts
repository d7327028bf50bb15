import { subtle } from 'node:crypto';
import type { ReceivedRequest } from './receiver.js';

/** Checks a signature with Web Crypto, sharing nothing with the signer. */
export async function isSignedWith(
  secret: string,
  { headers, body }: ReceivedRequest,
  header = 'x-olesa-signature',
): Promise<boolean> {
  const hex = /^v1=([0-9a-f]{64})$/.exec(String(headers[header]))?.[1];
  if (!hex) return false;
  const key = await subtle.importKey('raw', Buffer.from(secret), { name: 'HMAC', hash: 'SHA-256' }, false, [
    'verify',
  ]);
  const message = Buffer.concat([Buffer.from(`${String(headers['x-olesa-timestamp'])}.`), body]);
  return subtle.verify('HMAC', key, Buffer.from(hex, 'hex'), message);
}

export function eventIn(request: ReceivedRequest | undefined): any {
  return JSON.parse(request!.body.toString());
}
