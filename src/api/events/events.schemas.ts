import { z } from 'zod';
import { type Cursor, CURSOR_MESSAGE, decodeCursor } from '../../domain/cursor.js';
import { NOTICE_TYPES, SAMPLE_TYPES } from '../../domain/event.js';
import { RUN_STATUSES } from '../../domain/report.js';
import { errorReply, hintReply } from '../deliveries/deliveries.schemas.js';
import { numberParameter, pageParameters, parameter, timeReply } from '../http/schemas.js';

const AFTER_MESSAGE = `${CURSOR_MESSAGE} Or give "now".`;

const after = z
  .string(AFTER_MESSAGE)
  .trim()
  .transform((text) => (text.toLowerCase() === 'now' ? 'now' : decodeCursor(text)))
  .pipe(z.custom<Cursor | 'now'>(Boolean, AFTER_MESSAGE));

export const feedQuery = z.strictObject({
  after: parameter(after.optional()).describe(
    'A next_cursor, or "now". Without it, from the oldest event kept.',
  ),
  limit: pageParameters.limit,
  wait: parameter(numberParameter(0, 25).default(0)).describe('Seconds to hold an empty answer.'),
});
export type FeedQuery = z.output<typeof feedQuery>;

export const runEventBody = z
  .object({
    id: z.uuid(),
    type: z.enum(SAMPLE_TYPES),
    created_at: timeReply,
    data: z.object({
      run_id: z.guid(),
      kind: z.string(),
      status: z.enum(RUN_STATUSES),
      output: z.string().nullable(),
      output_truncated: z.boolean(),
      error: z.enum(['agent_failed']).nullable(),
      cost: z.string(),
    }),
  })
  .meta({ id: 'RunEvent' });

export const noticeBody = z
  .object({
    id: z.uuid(),
    type: z.enum(NOTICE_TYPES),
    created_at: timeReply,
    data: z.object({
      account_id: z.string(),
      receiver_id: z.guid(),
      host: z.string(),
      failing_since: timeReply.nullable(),
      error: errorReply,
      hint: hintReply,
      undelivered: z.int(),
      undelivered_is_capped: z.literal(true).optional().describe('There are more than that.'),
    }),
  })
  .meta({ id: 'Notice' });

export const eventBody = z.discriminatedUnion('type', [runEventBody, noticeBody]).meta({ id: 'Event' });

export const feedReply = z
  .object({
    data: z.array(eventBody),
    next_cursor: z.string(),
    has_more: z.boolean(),
  })
  .meta({ id: 'EventPage' });
