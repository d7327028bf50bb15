import { createHmac, timingSafeEqual } from 'node:crypto';
import { headerOf, type WebhookHeaders } from './headers.js';

/** How far a signature's timestamp may be from the clock. */
export const TOLERANCE_SECONDS = 300;

/** The current secret's signature and, during a rotation's grace period, the previous one's. */
export function signaturesIn(headers: WebhookHeaders): string[] {
  return ['X-Olesa-Signature', 'X-Olesa-Signature-Previous'].flatMap((name) => headerOf(headers, name) ?? []);
}

/** Whether one of the header values is the signature of these inputs. Compares in constant time. */
export function signatureMatches(
  signatures: string[],
  signed: { secret: string | Uint8Array; timestamp: string; body: string | Uint8Array },
): boolean {
  const digest = createHmac('sha256', signed.secret)
    .update(`${signed.timestamp}.`)
    .update(signed.body)
    .digest('hex');
  const expected = Buffer.from(`v1=${digest}`);
  return signatures
    .map((signature) => Buffer.from(signature))
    .some((given) => given.length === expected.length && timingSafeEqual(given, expected));
}
