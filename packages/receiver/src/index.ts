import { types } from 'node:util';
import { type VerificationReason, WebhookVerificationError } from './error.js';
import type { DeclaredEvent, WebhookEvent, WebhookNotice } from './event.js';
import { headerOf, type WebhookHeaders } from './headers.js';
import { signatureMatches, signaturesIn, TOLERANCE_SECONDS } from './signature.js';

export {
  type DeclaredEvent,
  type VerificationReason,
  type WebhookEvent,
  type WebhookHeaders,
  type WebhookNotice,
  WebhookVerificationError,
};

export interface WebhookRequest {
  /** The whole secret, `whsec_` included. With several, any one may match, and unset ones are passed over. */
  secret: string | undefined | readonly (string | undefined)[];
  headers: WebhookHeaders;
  /** The body exactly as it arrived, never parsed JSON. */
  body: Uint8Array | ArrayBuffer | string;
  /** The time to check the timestamp against. Default: now. */
  now?: Date;
}

/**
 * Returns the event if the request is genuine and recent. Otherwise throws a `WebhookVerificationError`.
 * A receiver of notices calls it as `verifyWebhook<WebhookNotice>`, and one of other types with `DeclaredEvent`.
 */
// eslint-disable-next-line @typescript-eslint/no-unnecessary-type-parameters -- Only the caller knows whose receiver it is.
export function verifyWebhook<Body extends DeclaredEvent<unknown> = WebhookEvent>({
  secret,
  headers,
  body,
  now = new Date(),
}: WebhookRequest): Body {
  const secrets = secretsOf(secret);
  const bytes = bytesOf(body);
  const eventId = requiredHeader(headers, 'X-Olesa-Event-Id');
  const timestamp = requiredHeader(headers, 'X-Olesa-Timestamp');
  requiredHeader(headers, 'X-Olesa-Signature');

  if (!/^\d{1,16}$/.test(timestamp)) refuse('invalid_timestamp', 'X-Olesa-Timestamp is not Unix seconds.');
  const isSigned = secrets.some((candidate) =>
    signatureMatches(signaturesIn(headers), { secret: candidate, timestamp, body: bytes }),
  );
  if (!isSigned) refuse('signature_mismatch', 'The signature does not match this body and secret.');
  if (!(Math.abs(now.getTime() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)) {
    refuse('timestamp_out_of_range', 'X-Olesa-Timestamp is more than five minutes from this clock.');
  }

  const event = parse(bytes);
  if (event.id !== eventId) refuse('event_id_mismatch', "X-Olesa-Event-Id is not the body's id.");
  return event as Body;
}

function refuse(reason: VerificationReason, message: string): never {
  throw new WebhookVerificationError(reason, message);
}

/** An empty secret would let anyone sign, so an unset variable must never stand in for one. */
function secretsOf(secret: unknown): string[] {
  const secrets = [secret].flat().map((each) => (typeof each === 'string' ? each.trim() : ''));
  const given = secrets.filter(Boolean);
  return given.length > 0
    ? given
    : refuse('missing_secret', "Pass the receiver's secret, which begins with whsec_.");
}

function bytesOf(body: unknown): Uint8Array {
  if (typeof body === 'string') return Buffer.from(body);
  if (types.isUint8Array(body)) return body;
  if (types.isArrayBuffer(body)) return new Uint8Array(body);
  return refuse(
    'body_not_raw',
    'Pass the raw bytes of the body, as they were before any JSON parser read them.',
  );
}

function requiredHeader(headers: WebhookHeaders, name: string): string {
  return headerOf(headers, name) ?? refuse('missing_header', `The ${name} header is missing.`);
}

function parse(bytes: Uint8Array): WebhookEvent {
  try {
    const event = JSON.parse(new TextDecoder().decode(bytes)) as WebhookEvent;
    if (typeof event.id === 'string') return event;
  } catch {
    // Refused below, like any other body that is no event.
  }
  return refuse('invalid_body', 'The body is not an event.');
}
