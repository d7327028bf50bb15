export const DELIVERY_STATUSES = ['pending', 'succeeded', 'failed', 'cancelled'] as const;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

/** What created a delivery: an accepted event, a requested redelivery, a test, or `auto_recover`. */
export const TRIGGERS = ['event', 'manual', 'test', 'auto'] as const;
export type Trigger = (typeof TRIGGERS)[number];

/** The states of a row in the queue. `cancelled` means that the delivery was cancelled while a send was under way. */
export type JobState = 'available' | 'leased' | 'sending' | 'backoff' | 'cancelled';

/** Sets the order of one receiver's deliveries. A retry keeps its delivery's priority. */
export type Priority = 'test' | 'event' | 'redelivery';

/** The waits that a receiver, its customer or the platform asked for. They do not count as our delay. */
export const HELD_FOR = ['resume', 'rate_limit', 'hold'] as const;
export type HeldFor = (typeof HELD_FOR)[number];

/** Why a pending delivery is not being sent. */
export const WAITING_FOR = ['retry', 'turn', ...HELD_FOR, 'service'] as const;
export type WaitingFor = (typeof WAITING_FOR)[number];

/** A count of one receiver's deliveries stops here, so that its cost is bounded. */
export const MOST_COUNTED = 10_000;

/** The concurrency limits for sends, counted over all processes. */
export interface SendCaps {
  perReceiver: number;
  perAccount: number;
  total: number;
}

/** The pending deliveries. Delays that we cause are counted separately from waits that receivers cause. */
export interface Backlog {
  due: number;
  oldest_due_seconds: number;
  oldest_unsent_seconds: number;
  sending: number;
  waiting_retry: number;
  held: Record<HeldFor, number>;
}

export interface DeliveryIdentity {
  id: string;
  eventId: string;
  receiverId: string;
  trigger: Trigger;
}

/** A delivery that may be sent now. It counts toward the concurrency limits until its attempt ends. */
export interface Lease extends DeliveryIdentity {
  accountId: string;
  runId: string | null;
  isTest: boolean;
  /** The receiver's origin, unless its sends may be spaced. With it, the DNS check need not read the database. */
  origin: string | null;
  /** Null if the event has been erased. */
  bodyBytes: number | null;
  /** How many attempts the journal holds. */
  attempts: number;
  /** Whether a workflow may already exist for it. */
  hasWorkflow: boolean;
  /** Whether its last lease ended because of our own fault. */
  isStalled: boolean;
}

export function workflowIdOf({ id, eventId, receiverId, trigger }: DeliveryIdentity): string {
  return `deliver:${eventId}:${receiverId}${trigger === 'manual' || trigger === 'auto' ? `:${id}` : ''}`;
}
