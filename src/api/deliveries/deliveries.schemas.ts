import { z } from 'zod';
import type { Attempt, Delivery } from '../../db/entities.js';
import { DELIVERY_STATUSES, TRIGGERS, WAITING_FOR } from '../../domain/delivery.js';
import { EVENT_TYPES, SAMPLE_TYPES } from '../../domain/event.js';
import { IS_PERIOD, oneOf, time, uuid } from '../../domain/fields.js';
import { ATTEMPT_ERRORS, type Hint, HINTS } from '../../domain/outcome.js';
import { formatTime } from '../../domain/time.js';
import { optionalBody, pageParameters, parameter, timeReply } from '../http/schemas.js';

export const journalQuery = z.strictObject({
  status: parameter(oneOf(DELIVERY_STATUSES).optional()),
  event_id: parameter(uuid.optional()),
  run_id: parameter(uuid.optional()),
  ...pageParameters,
});
export type JournalQuery = z.output<typeof journalQuery>;

export const testRequest = optionalBody({ event_type: oneOf(SAMPLE_TYPES).optional() });
export type TestRequest = z.output<typeof testRequest>;

export const recoverRequest = optionalBody({
  since: time.optional(),
  until: time.optional(),
  // Any string: a malformed id gets the same 404 as an unknown one.
  from_receiver_id: z.string("Give a receiver's id.").optional(),
}).check(IS_PERIOD);
export type RecoverRequest = z.output<typeof recoverRequest>;

export const entryReply = z.object({
  id: z.uuid(),
  event_id: z.uuid(),
  event_type: z.enum(EVENT_TYPES),
  run_id: z.guid().describe("For a notice, its receiver's id."),
  status: z.enum(DELIVERY_STATUSES),
  attempts: z.int(),
  http_status: z.int().nullable(),
  error: z.enum(ATTEMPT_ERRORS).nullable(),
  created_at: timeReply,
  last_attempt_at: timeReply.nullable(),
  next_attempt_at: timeReply.nullable(),
  waiting_for: z.enum(WAITING_FOR).nullable(),
  trigger: z.enum(TRIGGERS),
  redelivered_as: z.uuid().nullable(),
});
export type EntryReply = z.output<typeof entryReply>;

export function presentEntry(delivery: Delivery): EntryReply {
  return {
    id: delivery.id,
    event_id: delivery.eventId,
    event_type: delivery.eventType,
    run_id: delivery.runId,
    status: delivery.status,
    attempts: delivery.attempts,
    http_status: delivery.httpStatus,
    error: delivery.error,
    created_at: formatTime(delivery.createdAt),
    last_attempt_at: formatTime(delivery.lastAttemptAt),
    next_attempt_at: formatTime(delivery.nextAttemptAt),
    waiting_for: delivery.waitingFor,
    trigger: delivery.trigger,
    redelivered_as: delivery.redeliveredAs,
  };
}

export const hintReply = z.enum(Object.keys(HINTS) as Hint[]).nullable();

export const detailReply = entryReply.extend({
  attempt_log: z.array(
    z.object({
      number: z.int(),
      started_at: timeReply,
      duration_ms: z.int(),
      http_status: z.int().nullable(),
      error: z.enum(ATTEMPT_ERRORS).nullable(),
      hint: hintReply,
    }),
  ),
});
export type DetailReply = z.output<typeof detailReply>;

export function presentDetail({
  delivery,
  attempts,
}: {
  delivery: Delivery;
  attempts: Attempt[];
}): DetailReply {
  return {
    ...presentEntry(delivery),
    attempt_log: attempts.map(({ number, startedAt, durationMs, httpStatus, error, hint }) => ({
      number,
      started_at: formatTime(startedAt),
      duration_ms: durationMs,
      http_status: httpStatus,
      error,
      hint,
    })),
  };
}
