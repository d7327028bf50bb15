import { z } from 'zod';
import type { Receiver } from '../../db/entities.js';
import { RUN_EVENT_TYPES } from '../../domain/event.js';
import { NOT_AN_OBJECT, oneOf } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import { optionalBody, pageParameters, parameter, timeReply } from '../http/schemas.js';

const url = z
  .string('Give the URL as a string, such as "https://example.com/hooks".')
  .describe('https, port 443, a public host; no user name, password or fragment.');

const MAX_DESCRIPTION = 1_000;
const DESCRIPTION_MESSAGE = `Give text of at most ${MAX_DESCRIPTION} characters with no control characters, or null.`;

const description = z
  .string(DESCRIPTION_MESSAGE)
  .trim()
  .refine(
    (text) => Array.from(text).length <= MAX_DESCRIPTION && !/(?![\t\r\n])[\p{Cc}\p{Cs}]/u.test(text),
    DESCRIPTION_MESSAGE,
  )
  .meta({ maxLength: MAX_DESCRIPTION })
  .nullish();

const TYPES_MESSAGE = `Give a list of one or more of: ${RUN_EVENT_TYPES.join(', ')}.`;

const event_types = z
  .array(oneOf(RUN_EVENT_TYPES), TYPES_MESSAGE)
  .min(1, TYPES_MESSAGE)
  .transform((types) => [...new Set(types)])
  .optional();

export const newReceiver = z.strictObject({ url, description, event_types }, NOT_AN_OBJECT);
export type NewReceiver = z.output<typeof newReceiver>;

export const receiverPatch = newReceiver.partial();
export type ReceiverPatch = z.output<typeof receiverPatch>;

const MAX_GRACE_SECONDS = 7 * 86_400;
const GRACE_MESSAGE = `Give a whole number of seconds from 0 to ${MAX_GRACE_SECONDS}, which is seven days.`;

export const rotation = optionalBody({
  grace_seconds: z
    .int({ error: GRACE_MESSAGE, abort: true })
    .min(0, GRACE_MESSAGE)
    .max(MAX_GRACE_SECONDS, GRACE_MESSAGE)
    .default(0),
});
export type Rotation = z.output<typeof rotation>;

export const receiversQuery = z.strictObject({
  status: parameter(oneOf(['active', 'disabled', 'all']).default('active')),
  ...pageParameters,
});
export type ReceiversQuery = z.output<typeof receiversQuery>;

export const receiverReply = z.object({
  id: z.uuid(),
  url: z.string(),
  status: z.enum(['active', 'disabled']),
  created_at: timeReply,
  disabled_at: timeReply.nullable(),
  description: z.string().nullable(),
  event_types: z.array(z.enum(RUN_EVENT_TYPES)),
  last_success_at: timeReply.nullable(),
  last_failure_at: timeReply.nullable(),
  failing_since: timeReply.nullable().describe('The first failure since the last success.'),
});
export type ReceiverReply = z.output<typeof receiverReply>;

const secret = z.string().describe('Shown only this once.');

export const rotatedReply = z.object({ secret, grace_ends_at: timeReply.nullable() });
export type RotatedReply = z.output<typeof rotatedReply>;

export const connectedReply = receiverReply.extend({ secret });
export type ConnectedReply = z.output<typeof connectedReply>;

export function presentReceiver(receiver: Receiver): ReceiverReply {
  return {
    id: receiver.id,
    url: receiver.url,
    status: receiver.disabledAt ? 'disabled' : 'active',
    created_at: formatTime(receiver.createdAt),
    disabled_at: formatTime(receiver.disabledAt),
    description: receiver.description,
    event_types: receiver.eventTypes,
    last_success_at: formatTime(receiver.lastSuccessAt),
    last_failure_at: formatTime(receiver.lastFailureAt),
    failing_since: formatTime(receiver.failingSince),
  };
}
