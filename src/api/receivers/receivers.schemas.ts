import { z } from 'zod';
import type { Receiver } from '../../db/entities.js';
import { NOT_AN_OBJECT, oneOf } from '../../domain/fields.js';
import { formatTime } from '../../domain/time.js';
import { pageParameters, parameter, timeReply } from '../http/schemas.js';

const url = z
  .string('Give the URL as a string, such as "https://example.com/hooks".')
  .describe('https, port 443, a public host; no user name, password or fragment.');

export const newReceiver = z.strictObject({ url }, NOT_AN_OBJECT);
export type NewReceiver = z.output<typeof newReceiver>;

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
});
export type ReceiverReply = z.output<typeof receiverReply>;

export const connectedReply = receiverReply.extend({ secret: z.string().describe('Shown only this once.') });
export type ConnectedReply = z.output<typeof connectedReply>;

export function presentReceiver(receiver: Receiver): ReceiverReply {
  return {
    id: receiver.id,
    url: receiver.url,
    status: receiver.disabledAt ? 'disabled' : 'active',
    created_at: formatTime(receiver.createdAt),
    disabled_at: formatTime(receiver.disabledAt),
  };
}
