/** What does a survey of the whole queue say: how much waits for us, how much for others, and what is overdue? */
import { type Backlog, HELD_FOR, type HeldFor, type JobState, type Priority } from '../domain/delivery.js';
import { type GateFacts, gateOf, reasonToWait } from './gate.js';

/** A receiver's deliveries that are alike. `isOver` says that their lease has lapsed, or their backoff has ended. */
export interface Group {
  state: JobState;
  priority: Priority;
  isOver: boolean;
  count: number;
  /** The earliest `availableAt`, and the earliest time from which one of them has waited for us. */
  since: number;
  waitingSince: number;
}

export interface Waiting {
  receiverId: string;
  accountId: string;
  facts: GateFacts;
  groups: Group[];
}

const isHeldFor = (reason: string | undefined): reason is HeldFor => HELD_FOR.some((each) => each === reason);

/**
 * A lease that no worker has taken up is still due, so that missing workers show as a backlog. What waits for a receiver's
 * own limit or rest is due as well, but its age is that receiver's doing, and is left out.
 */
export function backlogOf(waiting: Waiting[], now: number): Backlog {
  const backlog = { due: 0, sending: 0, waiting_retry: 0, held: { resume: 0, rate_limit: 0, hold: 0 } };
  let oldest = now;
  for (const { facts, groups } of waiting) {
    for (const { state, priority, isOver, count, waitingSince } of groups) {
      const gate = gateOf(facts, priority === 'test');
      const reason = reasonToWait(gate, now);
      if (state === 'cancelled' || facts.isDisabled) continue;
      if (state === 'sending' && !isOver) backlog.sending += count;
      else if (state === 'backoff' && !isOver) backlog.waiting_retry += count;
      else if (isHeldFor(reason)) backlog.held[reason] += count;
      else {
        backlog.due += count;
        if (gate.limit === Infinity) oldest = Math.min(oldest, waitingSince);
      }
    }
  }
  return { ...backlog, oldest_due_seconds: Math.floor((now - oldest) / 1000) };
}

/** How late Temporal may be in ending a backoff before the delivery is looked into. */
export const OVERDUE_AFTER_MS = 10_000;

export function hasOverdue({ groups }: Waiting, now: number): boolean {
  return groups.some(
    ({ state, isOver, since }) => isOver && (state !== 'backoff' || since < now - OVERDUE_AFTER_MS),
  );
}
