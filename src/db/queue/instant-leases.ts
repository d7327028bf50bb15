/**
 * While no waiting job has room, a quiet account's new job needs no claim. The process that accepts its event leases it in the same
 * round trip, in a second transaction, because a report's commit must wait for the disk and must not hold the leases'
 * lock.
 */
import type { Lease } from '../../domain/delivery.js';
import type { NewEvent } from '../../domain/event.js';
import { instantRoom, type Rules } from '../../scheduling/load.js';
import type { Sequel } from '../connection/database.js';
import { isLockTimeout } from '../connection/outage.js';
import type { LeaseStore } from './lease-store.js';
import { leaseInstantly, LOCK_LEASES } from './leases.sql.js';

/** A larger batch is left to the claims. */
const MOST_EVENTS = 32;
/** The 202 waits for the lease. So if a lease fails or takes longer than this, instant leases stop for `OFF_FOR_MS`. */
const SLOW_MS = 20;
const OFF_FOR_MS = 250;

/** The dispatcher of this process. */
export interface LeaseTaker {
  /** Undefined if these accounts' new jobs must wait for a claim. */
  termsFor: (accountIds: string[]) => { sendsFirsts: boolean } | undefined;
  take: (lease: Lease) => void;
  onFailure: (error: unknown) => void;
}

export class InstantLeases {
  private taker?: LeaseTaker;
  private readonly underWay = new Set<Promise<unknown>>();
  private readonly room: number[];
  private offUntil = 0;

  constructor(
    private readonly leases: LeaseStore,
    { caps }: Rules,
    private readonly leaseMs: number,
  ) {
    this.room = instantRoom(caps);
  }

  /** Returns a function that stops the leasing, and waits until `taker` has every lease that was asked for. */
  passTo(taker: LeaseTaker): () => Promise<unknown> {
    this.taker = taker;
    return () => {
      this.taker = undefined;
      return Promise.allSettled(this.underWay);
    };
  }

  /** `accept` stores the events, and must send the sequel after them. */
  async after<T>(events: NewEvent[], accept: (sequel?: Sequel) => Promise<T>): Promise<[T, Lease[]]> {
    const { taker, room, leaseMs } = this;
    // A retry that is taking its lease would lose its race against any other lease.
    const isOn = events.length <= MOST_EVENTS && performance.now() >= this.offUntil && !this.leases.isTaking;
    const terms = isOn && taker?.termsFor(events.map(({ accountId }) => accountId));
    if (!taker || !terms) return [await accept(), []];

    const given: Lease[] = [];
    const eventIds = events.map(({ id }) => id);
    const accepting = accept({
      statements: [[LOCK_LEASES, []], leaseInstantly({ eventIds, room, leaseMs, ...terms })],
      onEnd: (result, lateMs) => {
        if (result.status === 'rejected' || lateMs > SLOW_MS) this.offUntil = performance.now() + OFF_FOR_MS;
        if (result.status === 'rejected' && !isLockTimeout(result.reason)) taker.onFailure(result.reason);
        for (const lease of result.status === 'fulfilled' ? (result.value[1] as Lease[]) : []) {
          taker.take(lease);
          given.push(lease);
        }
      },
    });
    this.underWay.add(accepting);
    return [await accepting.finally(() => this.underWay.delete(accepting)), given];
  }
}
