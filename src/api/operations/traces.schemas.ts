import { z } from 'zod';
import type { Delivery } from '../../db/entities.js';
import type { RunTrace, TracedReceiver } from '../../db/journal/trace-store.js';
import { workflowIdOf } from '../../domain/delivery.js';
import { END_REASONS, SKIP_REASONS, WAIT_REASONS } from '../../domain/fate.js';
import { formatTime } from '../../domain/time.js';
import {
  entryReply,
  errorReply,
  hintReply,
  presentEntry,
  stateReply,
} from '../deliveries/deliveries.schemas.js';
import { timeReply } from '../http/schemas.js';
import type { Limits } from '../limits.js';
import type { Links } from '../links.js';

const fateReply = z
  .object({
    receiver_id: z.guid(),
    host: z.string().describe("The receiver's host now."),
    disabled: z.boolean(),
    paused: z.boolean(),
    held: z.boolean(),
    state: stateReply,
    reason: z
      .enum([...WAIT_REASONS, ...END_REASONS, ...SKIP_REASONS])
      .nullable()
      .describe('Why it waits, why its delivery ended without success, or why it was skipped.'),
    delivery_id: z
      .uuid()
      .nullable()
      .describe('The delivery that decides the state. The next fields are its own.'),
    next_attempt_at: timeReply.nullable(),
    last_attempt: z
      .object({
        started_at: timeReply,
        host: z.string(),
        http_status: z.int().nullable(),
        error: errorReply,
        hint: hintReply,
        url_changed_since: z.boolean(),
      })
      .nullable(),
  })
  .meta({ id: 'EventAtReceiver' });
export type FateReply = z.output<typeof fateReply>;

const deliveryReply = entryReply
  .extend({
    receiver_id: z.guid(),
    host: z.string().describe("An ended delivery has its last attempt's host."),
    hint: hintReply,
    undelivered: z.boolean().describe('Whether recover would send it.'),
    receiver_disabled: z.boolean(),
    workflow_id: z.string(),
    temporal_url: z.url().nullable(),
  })
  .meta({ id: 'TracedDelivery' });

export const traceReply = z
  .object({
    account_id: z.string(),
    run_id: z.guid().nullable(),
    event_id: z.uuid(),
    event_type: z.string().nullable().describe('Null for a run that was erased before it was reported.'),
    erased: z.boolean(),
    accepted_at: timeReply,
    receivers: z.array(fateReply).describe('What became of the event at each receiver.'),
    deliveries: z.array(deliveryReply),
    skipped: z.array(z.object({ receiver_id: z.guid(), host: z.string(), reason: z.enum(SKIP_REASONS) })),
  })
  .meta({ id: 'RunTrace' });
export type TraceReply = z.output<typeof traceReply>;

function presentFate({
  id,
  host,
  isDisabled,
  isPaused,
  isHeld,
  skippedFor,
  fate,
}: TracedReceiver): FateReply {
  const { job, lastAttempt: last } = fate?.entry ?? {};
  return {
    receiver_id: id,
    host,
    disabled: isDisabled,
    paused: isPaused,
    held: isHeld,
    state: fate?.state ?? 'skipped',
    reason: fate ? fate.reason : skippedFor,
    delivery_id: fate?.entry.id ?? null,
    next_attempt_at: job ? formatTime(new Date(job.availableAt)) : null,
    last_attempt: last
      ? {
          started_at: formatTime(new Date(last.startedAt)),
          host: last.host,
          http_status: last.httpStatus,
          error: last.error,
          hint: last.hint,
          url_changed_since: last.isAtOldUrl,
        }
      : null,
  };
}

export function presentTrace(trace: RunTrace, limits: Limits, links: Links): TraceReply {
  function presentDelivery(delivery: Delivery): z.output<typeof deliveryReply>[] {
    const receiver = trace.receivers.find(({ id }) => id === delivery.receiverId);
    if (!receiver?.fate) return [];
    const { host, isDisabled, fate } = receiver;
    const last = fate.entries.find(({ id }) => id === delivery.id)?.lastAttempt;
    return [
      {
        ...presentEntry(Object.assign(delivery, { state: fate.state }), limits),
        receiver_id: receiver.id,
        host: last && delivery.status !== 'pending' ? last.host : host,
        hint: last?.hint ?? null,
        undelivered: fate.state === 'undelivered' && fate.entry.id === delivery.id,
        receiver_disabled: isDisabled,
        workflow_id: workflowIdOf(delivery),
        temporal_url: delivery.hasWorkflow ? links.workflow(workflowIdOf(delivery)) : null,
      },
    ];
  }
  return {
    account_id: trace.accountId,
    run_id: trace.runId,
    event_id: trace.eventId,
    event_type: trace.type,
    erased: trace.isErased,
    accepted_at: formatTime(trace.acceptedAt),
    receivers: trace.receivers.filter(({ fate, skippedFor }) => fate ?? skippedFor).map(presentFate),
    deliveries: trace.deliveries.flatMap(presentDelivery),
    skipped: trace.receivers.flatMap(({ id, host, skippedFor, fate }) =>
      skippedFor && !fate ? { receiver_id: id, host, reason: skippedFor } : [],
    ),
  };
}
