import { z } from 'zod';
import type { Delivery } from '../../db/entities.js';
import { DELIVERY_STATUSES } from '../../domain/delivery.js';
import { EVENT_TYPES } from '../../domain/event.js';
import { oneOf, uuid } from '../../domain/fields.js';
import { ATTEMPT_ERRORS } from '../../domain/outcome.js';
import { formatTime } from '../../domain/time.js';
import { pageParameters, parameter, timeReply } from '../http/schemas.js';

export const journalQuery = z.strictObject({
  status: parameter(oneOf(DELIVERY_STATUSES).optional()),
  event_id: parameter(uuid.optional()),
  run_id: parameter(uuid.optional()),
  ...pageParameters,
});
export type JournalQuery = z.output<typeof journalQuery>;

export const entryReply = z.object({
  id: z.uuid(),
  event_id: z.uuid(),
  event_type: z.enum(EVENT_TYPES),
  run_id: z.guid(),
  status: z.enum(DELIVERY_STATUSES),
  attempts: z.int(),
  http_status: z.int().nullable(),
  error: z.enum(ATTEMPT_ERRORS).nullable(),
  created_at: timeReply,
  last_attempt_at: timeReply.nullable(),
  next_attempt_at: timeReply.nullable(),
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
  };
}
