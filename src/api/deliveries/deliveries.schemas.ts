import { z } from 'zod';
import type { Keyring } from '../../crypto/keyring.js';
import type { Attempt } from '../../db/entities.js';
import type { JournalEntry } from '../../db/journal/fates.js';
import type { LatestAttempt } from '../../db/journal/latest-attempt.js';
import { DELIVERY_STATUSES, TRIGGERS, WAITING_FOR } from '../../domain/delivery.js';
import { typeName } from '../../domain/declared-event.js';
import { STATES } from '../../domain/fate.js';
import { IS_PERIOD, oneOf, time, uuid, yesOrNo } from '../../domain/fields.js';
import { ATTEMPT_ERRORS, type Hint, HINTS } from '../../domain/outcome.js';
import { formatTime } from '../../domain/time.js';
import { waitingFor } from '../../scheduling/gate.js';
import {
  flagParameter,
  optionalBody,
  pageParameters,
  parameter,
  timeParameter,
  timeReply,
} from '../http/schemas.js';
import type { Limits } from '../limits.js';

const PREFIX_MESSAGE = "Give at least the first 8 characters of a run's id.";

const runIdPrefix = z
  .string(PREFIX_MESSAGE)
  .trim()
  .regex(/^[\da-fA-F]{8}(-?[\da-fA-F]){0,24}-?$/, PREFIX_MESSAGE)
  .transform((text) => text.replaceAll('-', ''));

export const journalQuery = z
  .strictObject({
    status: parameter(oneOf(DELIVERY_STATUSES).optional()),
    event_id: parameter(uuid.optional()),
    event_type: parameter(typeName.optional()),
    run_id: parameter(uuid.optional()),
    run_id_prefix: parameter(runIdPrefix.optional()),
    since: timeParameter.describe('Entries created from then on.'),
    until: timeParameter,
    undelivered: flagParameter.describe(
      'Only the entries whose events are in the state undelivered. With a filter, a page can be short or empty and still have a next_cursor.',
    ),
    ...pageParameters,
  })
  .check(IS_PERIOD);
export type JournalQuery = z.output<typeof journalQuery>;

export const testRequest = optionalBody({
  event_type: typeName.optional().describe('By default webhook.test.'),
}).meta({
  id: 'NewTestEvent',
});
export type TestRequest = z.output<typeof testRequest>;

export const recoverRequest = optionalBody({
  since: time.optional(),
  until: time.optional(),
  // Accept any string, so that a malformed id gets the same 404 as an unknown id.
  from_receiver_id: z.string("Give a receiver's id.").optional(),
  period_of: oneOf(['change', 'creation'])
    .optional()
    .describe(
      'What since and until go by: an entry’s last change, by default, or the creation of any of its event’s entries.',
    ),
  skip_delivered_elsewhere: yesOrNo
    .optional()
    .describe('Skip events that any other receiver of the account has, or is about to.'),
  include_pending: yesOrNo
    .optional()
    .describe('Also cancel each delivery that waits for a retry, and send it now.'),
  include_succeeded: yesOrNo
    .optional()
    .describe(
      'Also repeat what was delivered in the period. It needs since, and a second call repeats them again.',
    ),
  dry_run: yesOrNo.optional().describe('Count, send nothing, and answer 200.'),
})
  .check(IS_PERIOD)
  .refine(({ since, include_succeeded }) => since ?? !include_succeeded, {
    path: ['since'],
    error: 'Give a time, as include_succeeded needs one.',
  })
  .meta({ id: 'Recovery' });
export type RecoverRequest = z.output<typeof recoverRequest>;

export const errorReply = z.enum(ATTEMPT_ERRORS).meta({ id: 'AttemptError' }).nullable();

export const stateReply = z
  .enum(STATES)
  .describe('What became of an event at a receiver, over all its deliveries there.')
  .meta({ id: 'EventState' });

export const entryReply = z
  .object({
    id: z.uuid(),
    event_id: z.uuid(),
    event_type: z.string(),
    run_id: z.guid().nullable().describe("For a notice, its receiver's id. Null for a declared type."),
    status: z.enum(DELIVERY_STATUSES),
    state: stateReply,
    attempts: z.int(),
    max_attempts: z.int(),
    http_status: z.int().nullable(),
    error: errorReply,
    created_at: timeReply,
    last_attempt_at: timeReply.nullable(),
    next_attempt_at: timeReply.nullable(),
    waiting_for: z.enum(WAITING_FOR).nullable(),
    trigger: z.enum(TRIGGERS),
    redelivery_of: z.uuid().nullable(),
    redelivered_as: z.uuid().nullable(),
    erased: z.boolean().describe('Whether the platform has erased its event.'),
  })
  .meta({ id: 'Delivery' });
export type EntryReply = z.output<typeof entryReply>;

export function presentEntry(delivery: JournalEntry, { maxAttempts }: Limits): EntryReply {
  const job = delivery.status === 'pending' ? delivery.job : null;
  return {
    id: delivery.id,
    event_id: delivery.eventId,
    event_type: delivery.eventType,
    run_id: delivery.runId,
    status: delivery.status,
    state: delivery.state,
    attempts: delivery.attempts,
    max_attempts: delivery.isTest ? 1 : Math.max(maxAttempts, delivery.attempts),
    http_status: delivery.httpStatus,
    error: delivery.error,
    created_at: formatTime(delivery.createdAt),
    last_attempt_at: formatTime(delivery.lastAttemptAt),
    next_attempt_at: formatTime(job && new Date(job.availableAt)),
    waiting_for: job && waitingFor(job),
    trigger: delivery.trigger,
    redelivery_of: delivery.redeliveryOf,
    redelivered_as: delivery.redeliveredAs,
    erased: delivery.isErased,
  };
}

export const hintReply = z
  .enum(Object.keys(HINTS) as Hint[])
  .meta({ id: 'Hint' })
  .nullable();

export const missedReply = z.object({
  undelivered: z
    .int()
    .describe('How many events recover would send. With a filter, it would send at most this many.'),
  undelivered_is_capped: z.literal(true).optional().describe('There are more than that.'),
  taken_over: z
    .int()
    .describe("Of a disabled receiver's undelivered events, how many have reached another receiver."),
  recovering: z.int().describe('How many more events auto_recover is sending now.'),
});
export type MissedReply = z.output<typeof missedReply>;

export const latestAttemptReply = z.object({
  url_changed_at: timeReply.nullable(),
  latest_attempt: z
    .object({
      started_at: timeReply,
      http_status: z.int().nullable(),
      error: errorReply,
      hint: hintReply,
      is_test: z.boolean(),
    })
    .nullable()
    .describe('At the present URL.'),
});
export type LatestAttemptReply = z.output<typeof latestAttemptReply>;

export function presentLatestAttempt(latest: LatestAttempt): LatestAttemptReply {
  const { urlChangedAt, startedAt, httpStatus, error, hint, isTest } = latest;
  return {
    url_changed_at: formatTime(urlChangedAt),
    latest_attempt: startedAt && {
      started_at: formatTime(startedAt),
      http_status: httpStatus,
      error,
      hint,
      is_test: isTest === true,
    },
  };
}

export const willFollowReply = z
  .int()
  .optional()
  .describe(
    'In a dry run, how many other events auto_recover would send once one of these has arrived. Absent if none.',
  );

export const detailReply = entryReply
  .extend({
    attempt_log: z.array(
      z
        .object({
          number: z.int(),
          started_at: timeReply,
          duration_ms: z.int(),
          http_status: z.int().nullable(),
          error: errorReply,
          hint: hintReply,
          host: z.string().nullable().describe('Where it went. Null if release 0.2.0 or earlier made it.'),
          reply_excerpt: z
            .string()
            .nullable()
            .describe(
              'Up to 500 bytes of the reply to a test that got no 2xx. Null for any other attempt, and for a read-only link.',
            ),
        })
        .meta({ id: 'Attempt' }),
    ),
  })
  .meta({ id: 'DeliveryDetail' });
export type DetailReply = z.output<typeof detailReply>;

export function presentDetail(
  { delivery, attempts }: { delivery: JournalEntry; attempts: Attempt[] },
  limits: Limits,
  keyring: Keyring,
  { isReadOnly = false } = {},
): DetailReply {
  const excerptOf = (sealed: string | null): string | null =>
    sealed && !isReadOnly && keyring.hasKeyOf(sealed) ? keyring.open(sealed, delivery.id) : null;
  return {
    ...presentEntry(delivery, limits),
    attempt_log: attempts.map((attempt) => ({
      number: attempt.number,
      started_at: formatTime(attempt.startedAt),
      duration_ms: attempt.durationMs,
      http_status: attempt.httpStatus,
      error: attempt.error,
      hint: attempt.hint,
      host: attempt.host,
      reply_excerpt: excerptOf(attempt.sealedExcerpt),
    })),
  };
}
