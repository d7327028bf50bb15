import { createHmac, timingSafeEqual } from 'node:crypto';

/** Whether `signature` is the whole `X-Olesa-Signature` value for these inputs. Compares in constant time. */
export function signatureMatches(
  signature: string,
  signed: { secret: string | Uint8Array; timestamp: string; body: string | Uint8Array },
): boolean {
  const digest = createHmac('sha256', signed.secret)
    .update(`${signed.timestamp}.`)
    .update(signed.body)
    .digest('hex');
  const [given, expected] = [Buffer.from(signature), Buffer.from(`v1=${digest}`)];
  return given.length === expected.length && timingSafeEqual(given, expected);
}
