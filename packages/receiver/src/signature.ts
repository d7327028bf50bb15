import { createHmac, timingSafeEqual } from 'node:crypto';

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
