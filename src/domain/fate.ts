/** What became of one event at one receiver. The journal, the console and the settings page all show this answer. */
import { type DeliveryStatus, WAITING_FOR, type WaitingFor } from './delivery.js';
import type { Hint } from './outcome.js';
import { REFUSALS } from './selection.js';

export const STATES = [
  'delivered',
  'sending',
  'waiting',
  /** It failed or was cancelled, and `recover` would send it. */
  'undelivered',
  /** It failed or was cancelled, and `recover` would not send it, for one of these four reasons. */
  'taken_over',
  'unwanted',
  'erased',
  'test_failed',
  /** The receiver has no delivery of it. */
  'skipped',
] as const;
export type State = (typeof STATES)[number];

export const WAIT_REASONS = [...WAITING_FOR, 'earlier_events'] as const;
export const END_REASONS = [
  'attempts_failed',
  'stopped_by_operator',
  'receiver_disabled',
  'cancelled',
] as const;
export const SKIP_REASONS = ['disabled', 'connected_after_run', ...REFUSALS] as const;
export type WaitReason = (typeof WAIT_REASONS)[number];
export type EndReason = (typeof END_REASONS)[number];
export type SkipReason = (typeof SKIP_REASONS)[number];

export interface EntryFacts {
  status: DeliveryStatus;
  /** Null while its POST is under way, and once it has ended. */
  waitingFor: WaitingFor | null;
  lastAttempt: { hint: Hint | null } | null;
  isTest: boolean;
  isErased: boolean;
  isStoppedByOperator: boolean;
  /** Whether it was still pending when its receiver was disabled. */
  isCutOff: boolean;
  isOrdered: boolean;
  /** These two matter only for an entry that has failed or was cancelled. */
  isTakenOver: boolean;
  isWanted: boolean;
}

/** `entry` is the delivery that decides the state. */
export type Fate<Entry> = { entry: Entry } & (
  | { state: 'delivered' | 'sending'; reason: null }
  | { state: 'waiting'; reason: WaitReason }
  | { state: 'undelivered' | 'taken_over' | 'unwanted' | 'erased' | 'test_failed'; reason: EndReason }
);

/**
 * `entries` are the event's deliveries to one receiver, oldest first. Any success decides, and one without a warning is
 * preferred. Otherwise the last entry decides.
 */
export function fateOf<Entry extends EntryFacts>(entries: [Entry, ...Entry[]]): Fate<Entry> {
  const successes = entries.filter(({ status }) => status === 'succeeded');
  const success = successes.find(({ lastAttempt }) => !lastAttempt?.hint) ?? successes.at(-1);
  if (success) return { entry: success, state: 'delivered', reason: null };

  const entry = entries.at(-1) as Entry;
  const { status, waitingFor, isCutOff, isOrdered, isTest } = entry;
  if (status !== 'pending' || isCutOff)
    return { entry, state: stateAfterEnd(entry), reason: endReasonOf(entry) };
  if (!waitingFor) return { entry, state: 'sending', reason: null };
  const isInLine = waitingFor === 'turn' && isOrdered && !isTest;
  return { entry, state: 'waiting', reason: isInLine ? 'earlier_events' : waitingFor };
}

function stateAfterEnd(entry: EntryFacts): Extract<Fate<unknown>, { reason: EndReason }>['state'] {
  if (entry.isErased) return 'erased';
  if (entry.isTest) return 'test_failed';
  if (entry.isTakenOver) return 'taken_over';
  return entry.isWanted ? 'undelivered' : 'unwanted';
}

function endReasonOf({ status, isStoppedByOperator, isCutOff }: EntryFacts): EndReason {
  if (status === 'failed') return 'attempts_failed';
  if (isStoppedByOperator) return 'stopped_by_operator';
  return isCutOff ? 'receiver_disabled' : 'cancelled';
}
