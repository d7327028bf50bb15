/**
 * Every verification step except the HMAC, which Node and Web Crypto compute differently. It imports nothing from Node.
 */
import { type VerificationReason, WebhookVerificationError } from './error.js';
import type { WebhookEvent } from './event.js';
import { headerOf, type WebhookHeaders } from './headers.js';

/** How far a signature's timestamp may be from the clock. */
export const TOLERANCE_SECONDS = 300;

export interface WebhookRequest {
  /** The whole secret, including `whsec_`. If you give several, any of them may match, and unset ones are ignored. */
  secret: string | undefined | readonly (string | undefined)[];
  headers: WebhookHeaders;
  /** The body exactly as it arrived, never parsed JSON. */
  body: Uint8Array | ArrayBuffer | string;
  /** The time to check the timestamp against. Default: now. */
  now?: Date;
}

interface SignedRequest {
  secrets: string[];
  signatures: string[];
  timestamp: string;
  body: Uint8Array;
  /** Takes whether any secret matched any signature. Returns the event, or throws. */
  conclude: (isSigned: boolean) => unknown;
}

/** The current secret's signature and, during a rotation's grace period, the previous one's. */
export function signaturesIn(headers: WebhookHeaders): string[] {
  return ['X-Olesa-Signature', 'X-Olesa-Signature-Previous'].flatMap((name) => headerOf(headers, name) ?? []);
}

export function readRequest({
  secret,
  headers,
  body: given,
  now = new Date(),
}: WebhookRequest): SignedRequest {
  const [secrets, body] = [secretsOf(secret), bytesOf(given)];
  const eventId = requiredHeader(headers, 'X-Olesa-Event-Id');
  const timestamp = requiredHeader(headers, 'X-Olesa-Timestamp');
  requiredHeader(headers, 'X-Olesa-Signature');
  if (!/^\d{1,16}$/.test(timestamp)) refuse('invalid_timestamp', 'X-Olesa-Timestamp is not Unix seconds.');

  function conclude(isSigned: boolean): WebhookEvent {
    if (!isSigned) refuse('signature_mismatch', 'The signature does not match this body and secret.');
    if (!(Math.abs(now.getTime() / 1000 - Number(timestamp)) <= TOLERANCE_SECONDS)) {
      refuse('timestamp_out_of_range', 'X-Olesa-Timestamp is more than five minutes from this clock.');
    }
    const event = parse(body);
    if (event.id !== eventId) refuse('event_id_mismatch', "X-Olesa-Event-Id is not the body's id.");
    return event;
  }
  return { secrets, signatures: signaturesIn(headers), timestamp, body, conclude };
}

function refuse(reason: VerificationReason, message: string): never {
  throw new WebhookVerificationError(reason, message);
}

/**
 * An empty secret would let anyone sign, so an unset variable must never be used as a secret. A trailing space is
 * probably a mistake, but an imported secret may have one.
 */
function secretsOf(secret: unknown): string[] {
  const given = [secret]
    .flat()
    .flatMap((each) => (typeof each === 'string' && each.trim() ? [each.trim(), each] : []));
  return given.length > 0
    ? [...new Set(given)]
    : refuse('missing_secret', "Pass the receiver's secret, which begins with whsec_.");
}

/** Checks the type by its tag, because `instanceof` fails for values from a test runner or an edge runtime. */
function bytesOf(body: unknown): Uint8Array {
  if (typeof body === 'string') return new TextEncoder().encode(body);
  const tag = Object.prototype.toString.call(body);
  if (tag === '[object Uint8Array]') return body as Uint8Array;
  if (tag === '[object ArrayBuffer]') return new Uint8Array(body as ArrayBuffer);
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
    // The check below refuses it, like any other body that is not an event.
  }
  return refuse('invalid_body', 'The body is not an event.');
}
