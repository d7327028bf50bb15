import { readRequest, type WebhookRequest } from './checks.js';
import type { DeclaredEvent, WebhookEvent } from './event.js';

export * from './common.js';

const HMAC = { name: 'HMAC', hash: 'SHA-256' };

const digestIn = (signature: string): Uint8Array<ArrayBuffer> =>
  Uint8Array.from(/^v1=([0-9a-f]{64})$/.exec(signature)?.[1]?.match(/../g) ?? [], (pair) =>
    parseInt(pair, 16),
  );

/** The same as the package's `verifyWebhook`, for a runtime that has only Web Crypto. It must be awaited. */
export async function verifyWebhook<Body extends DeclaredEvent<unknown> = WebhookEvent>(
  request: WebhookRequest,
): Promise<Body> {
  const { secrets, signatures, timestamp, body, conclude } = readRequest(request);
  const utf8 = new TextEncoder();
  const signed = new Uint8Array(timestamp.length + 1 + body.length);
  signed.set(utf8.encode(`${timestamp}.`));
  signed.set(body, timestamp.length + 1);

  const keys = await Promise.all(
    secrets.map((secret) => crypto.subtle.importKey('raw', utf8.encode(secret), HMAC, false, ['verify'])),
  );
  const matches = await Promise.all(
    keys.flatMap((key) =>
      signatures.map((signature) => crypto.subtle.verify(HMAC, key, digestIn(signature), signed)),
    ),
  );
  return conclude(matches.includes(true)) as Body;
}
