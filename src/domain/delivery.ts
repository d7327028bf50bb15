export const DELIVERY_STATUSES = ['pending', 'succeeded', 'failed', 'cancelled'] as const;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

/** What made a delivery: an accepted event, a redelivery that was asked for, a test, or `auto_recover`. */
export const TRIGGERS = ['event', 'manual', 'test', 'auto'] as const;
export type Trigger = (typeof TRIGGERS)[number];

/** The states of a row in the queue. `cancelled` is a send that goes on though its delivery has been cancelled. */
export type JobState = 'available' | 'leased' | 'sending' | 'backoff' | 'cancelled';

/** The order within a receiver. A delivery's retries keep its priority. */
export type Priority = 'test' | 'event' | 'redelivery';

/** The reasons to wait that are the wish of a receiver, its customer or the platform, and no delay of ours. */
export const HELD_FOR = ['resume', 'rate_limit', 'hold'] as const;
export type HeldFor = (typeof HELD_FOR)[number];

/** Why a pending delivery is not being sent. */
export const WAITING_FOR = ['retry', 'turn', ...HELD_FOR, 'service'] as const;
export type WaitingFor = (typeof WAITING_FOR)[number];

/** The most sends that may be under way at once, over all processes. */
export interface SendCaps {
  perReceiver: number;
  perAccount: number;
  total: number;
}

/** The pending deliveries, with our own delay told apart from what receivers wait for. */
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

/** A delivery that may send now, and counts toward the caps until its attempt ends. */
export interface Lease extends DeliveryIdentity {
  accountId: string;
  runId: string | null;
  isTest: boolean;
  /** How many attempts the journal holds. */
  attempts: number;
  /** Whether a workflow may already exist for it. */
  hasWorkflow: boolean;
  /** Whether a fault of ours ended its last lease. */
  isStalled: boolean;
}

export function workflowIdOf({ id, eventId, receiverId, trigger }: DeliveryIdentity): string {
  return `deliver:${eventId}:${receiverId}${trigger === 'manual' || trigger === 'auto' ? `:${id}` : ''}`;
}
