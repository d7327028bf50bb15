import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

const payloads = new WeakMap<object, Payload>();

function decoded(payload: Payload): unknown {
  try {
    return defaultPayloadConverter.fromPayload(payload);
  } catch {
    // A throw would make Temporal retry the workflow task for ever. `jsonTextOf` still gives the original text.
    return {};
  }
}

/** The default converter, except that it never throws, and remembers what each object was decoded from. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload(payload: Payload): never {
    const value = decoded(payload);
    if (typeof value === 'object' && value !== null) payloads.set(value, payload);
    return value as never;
  },
};

/**
 * A value's original text, even if it is malformed. Undefined if the payload was not JSON, for example if encrypted.
 */
export function jsonTextOf(value: unknown): string | undefined {
  const payload = payloads.get(value as object);
  if (!payload) return JSON.stringify(value ?? null);
  const text = (bytes?: Uint8Array | null): string => new TextDecoder().decode(bytes ?? undefined);
  return text(payload.metadata?.encoding) === 'json/plain' ? text(payload.data) : undefined;
}
