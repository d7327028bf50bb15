import { readRequest, type WebhookRequest } from './checks.js';
import type { DeclaredEvent, WebhookEvent } from './event.js';
import { signatureMatches } from './signature.js';

export * from './common.js';

/**
 * Returns the event if the request is genuine and recent. Otherwise throws a `WebhookVerificationError`. For notices,
 * call it as `verifyWebhook<WebhookNotice>`. For declared types, use `DeclaredEvent`.
 */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- Only the caller knows whose receiver it is.
export function verifyWebhook<Body extends DeclaredEvent<unknown> = WebhookEvent>(
  request: WebhookRequest,
): Body {
  const { secrets, signatures, conclude, ...signed } = readRequest(request);
  return conclude(secrets.some((secret) => signatureMatches(signatures, { secret, ...signed }))) as Body;
}
