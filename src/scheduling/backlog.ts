/** What does a scan of the whole queue say: how much waits for us, how much for others, and what is overdue? */
import { type Backlog, HELD_FOR, type HeldFor, type JobState } from '../domain/delivery.js';
import { type GateFacts, gateOf, type JobKind, reasonToWait } from './gate.js';

/** A receiver's deliveries that are alike. `isOver` says that their lease has lapsed, or their backoff has ended. */
export interface Group extends JobKind {
  state: JobState;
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
  /** When it last gave any HTTP reply. */
  lastAnswerAt: number | null;
  groups: Group[];
}

const isHeldFor = (reason: string | undefined): reason is HeldFor => HELD_FOR.some((each) => each === reason);

/** An event that has had no attempt counts as unsent only if its receiver had been silent for less than this when it came. */
const SILENT_FOR_MS = 3_600_000;

/**
 * A lease that no worker has taken up is still due, so that missing workers show as a backlog. The oldest due delivery is
 * one that only our own load or faults hold up. The oldest unsent event may also be waiting for a throttle.
 */
export function backlogOf(waiting: Waiting[], now: number): Backlog {
  const backlog = { due: 0, sending: 0, waiting_retry: 0, held: { resume: 0, rate_limit: 0, hold: 0 } };
  const oldest = { due: now, unsent: now };
  for (const { facts, lastAnswerAt, groups } of waiting) {
    const sends = groups.reduce((sum, { state, count }) => sum + (state === 'sending' ? count : 0), 0);
    const isAtOwnLimit = sends >= (facts.maxConcurrent ?? Infinity);
    for (const group of groups) {
      const { state, priority, isRetry, isOver, count, waitingSince } = group;
      const gate = gateOf({ ...facts, isEgressDown: false }, group);
      const reason = reasonToWait(gate, now);
      if (state === 'cancelled' || facts.isDisabled) continue;
      if (state === 'sending' && !isOver) backlog.sending += count;
      else if (state === 'backoff' && !isOver) backlog.waiting_retry += count;
      else if (isHeldFor(reason)) backlog.held[reason] += count;
      else {
        backlog.due += count;
        if (gate.limit === Infinity) oldest.due = Math.min(oldest.due, waitingSince);
        const hasAnswered = lastAnswerAt !== null && waitingSince <= lastAnswerAt + SILENT_FOR_MS;
        if (priority === 'event' && !isRetry && hasAnswered && !isAtOwnLimit)
          oldest.unsent = Math.min(oldest.unsent, waitingSince);
      }
    }
  }
  const secondsSince = (at: number): number => Math.floor((now - at) / 1000);
  return {
    ...backlog,
    oldest_due_seconds: secondsSince(oldest.due),
    oldest_unsent_seconds: secondsSince(oldest.unsent),
  };
}

/** How late Temporal may be in ending a backoff before the delivery is looked into. */
export const OVERDUE_AFTER_MS = 10_000;

export function hasOverdue({ groups }: Waiting, now: number): boolean {
  return groups.some(
    ({ state, isOver, since }) => isOver && (state !== 'backoff' || since < now - OVERDUE_AFTER_MS),
  );
}
