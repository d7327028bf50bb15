export const DELIVERY_STATUSES = ['pending', 'succeeded', 'failed', 'cancelled'] as const;
export type DeliveryStatus = (typeof DELIVERY_STATUSES)[number];

/** What made a delivery: an accepted event, a customer's redelivery, or a test. */
export const TRIGGERS = ['event', 'manual', 'test'] as const;
export type Trigger = (typeof TRIGGERS)[number];

/** The most sends that may be under way at once, over all processes. */
export interface SendCaps {
  perReceiver: number;
  perAccount: number;
  total: number;
}

/** The pending deliveries, with our own delay told apart from receivers' pauses. */
export interface Backlog {
  due: number;
  oldest_due_seconds: number;
  sending: number;
  waiting_retry: number;
}

export interface DeliveryIdentity {
  id: string;
  eventId: string;
  receiverId: string;
  trigger: Trigger;
}

/** A delivery that the dispatcher has given a turn to send. */
export interface Turn extends DeliveryIdentity {
  accountId: string;
  runId: string;
  isTest: boolean;
  /** How many attempts the journal holds. */
  attempts: number;
  /** Whether a workflow may already exist for it. */
  started: boolean;
}

export function workflowIdOf({ id, eventId, receiverId, trigger }: DeliveryIdentity): string {
  return `deliver:${eventId}:${receiverId}${trigger === 'manual' ? `:${id}` : ''}`;
}
