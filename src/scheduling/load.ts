/** The caps that receivers share: given the sends under way, is there room for one more? */
import type { Priority, SendCaps } from '../domain/delivery.js';
import type { RetrySettings } from '../domain/retry-policy.js';
import { type Timeouts, TIMEOUTS_TO_REST } from './pace.js';

export interface Rules {
  caps: SendCaps;
  retry: RetrySettings;
}

/**
 * Receivers wait for their turns in lanes, so that a crowd of one kind stands before no other. A receiver that is timing
 * out is `suspect`, and after some minutes `dead`. Any other is in the lane of the most urgent delivery that it has.
 */
export const LANES = ['test', 'suspect', 'dead', 'event', 'redelivery'] as const;
export type Lane = (typeof LANES)[number];

const BACKOFFS_TO_BE_DEAD = 3;

export function laneOf(
  priority: Priority,
  timeouts: Timeouts | undefined,
  now: number,
  { retry }: Rules,
): Lane {
  if (!timeouts || priority === 'test') return priority;
  const isDead =
    timeouts.count >= TIMEOUTS_TO_REST && now - timeouts.since >= BACKOFFS_TO_BE_DEAD * retry.initialMs;
  return isDead ? 'dead' : 'suspect';
}

/** One receiver's leases. */
export interface Busy {
  receiverId: string;
  accountId: string;
  sends: number;
  /** Those of them that have yet to connect. */
  unbegun: number;
  timeouts?: Timeouts;
}

/** An account with fewer sends than this may use the total's reserve. */
export const QUIET_SENDS = 4;

const lessReserve = (cap: number): number => Math.ceil((cap * 7) / 8);

/**
 * The sends under way in all processes. An eighth of each cap is a reserve. A receiver's and an account's is for retries as
 * they wake, since one that has to join the queue costs Temporal twice as much. The total's is for quiet accounts, however
 * many others hang. All receivers that time out share a sixteenth of the total, of which the dead get three quarters.
 */
export class Load {
  private readonly receivers = new Map<string, { sends: number; unbegun: number }>();
  private readonly accounts = new Map<string, number>();
  private readonly lanes: Record<Lane, number> = { test: 0, suspect: 0, dead: 0, event: 0, redelivery: 0 };
  private total = 0;
  private readonly caps: SendCaps;

  constructor(busy: Busy[], now: number, rules: Rules, asker: 'claim' | 'retry' = 'claim') {
    const { perReceiver, perAccount, total } = rules.caps;
    this.caps =
      asker === 'retry'
        ? rules.caps
        : { perReceiver: lessReserve(perReceiver), perAccount: lessReserve(perAccount), total };
    for (const each of busy)
      this.add(each, laneOf('event', each.timeouts, now, rules), each.sends, each.unbegun);
  }

  add(
    { receiverId, accountId }: Pick<Busy, 'receiverId' | 'accountId'>,
    lane: Lane,
    sends = 1,
    unbegun = 1,
  ): void {
    const before = this.ofReceiver(receiverId);
    this.receivers.set(receiverId, { sends: before.sends + sends, unbegun: before.unbegun + unbegun });
    this.accounts.set(accountId, this.ofAccount(accountId) + sends);
    this.lanes[lane] += sends;
    this.total += sends;
  }

  ofReceiver(receiverId: string): { sends: number; unbegun: number } {
    return this.receivers.get(receiverId) ?? { sends: 0, unbegun: 0 };
  }

  ofAccount(accountId: string): number {
    return this.accounts.get(accountId) ?? 0;
  }

  /** Whether an account that has this many sends could have one more in this lane. */
  hasRoomIn(lane: Lane, accountSends = 0): boolean {
    const { perAccount, total } = this.caps;
    const mayUseReserve = accountSends < QUIET_SENDS && (lane === 'event' || lane === 'test');
    if (accountSends >= perAccount || this.total >= (mayUseReserve ? total : lessReserve(total)))
      return false;

    const forTimingOut = Math.ceil(total / 16);
    if (lane === 'dead' && this.lanes.dead >= Math.max(Math.floor((forTimingOut * 3) / 4), 1)) return false;
    return (lane !== 'dead' && lane !== 'suspect') || this.lanes.suspect + this.lanes.dead < forTimingOut;
  }

  /** `limit` is the receiver's own, from its gate. */
  hasRoomFor(
    { receiverId, accountId }: Pick<Busy, 'receiverId' | 'accountId'>,
    lane: Lane,
    limit: number,
  ): boolean {
    const isUnderLimit = this.ofReceiver(receiverId).sends < Math.min(limit, this.caps.perReceiver);
    return isUnderLimit && this.hasRoomIn(lane, this.ofAccount(accountId));
  }
}
