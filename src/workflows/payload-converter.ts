import { defaultPayloadConverter, type Payload, type PayloadConverter } from '@temporalio/common';

/** What a payload becomes that cannot be decoded, such as an encrypted one. */
export const UNREADABLE = Symbol.for('olesa.unreadable');

/** The default converter throws, and the workflow's task would then be tried again for ever. */
export const payloadConverter: PayloadConverter = {
  toPayload: (value) => defaultPayloadConverter.toPayload(value),
  fromPayload(payload: Payload): never {
    try {
      return defaultPayloadConverter.fromPayload(payload);
    } catch {
      return UNREADABLE as never;
    }
  },
};
