/**
 * A dispatcher's memory of which receivers have something to send, so that a claim reads a few of them and never the rest.
 * It holds only hints. Each claim decides on rows that it has just read, and a scan of the queue brings back what is missing.
 */
import type { Priority } from '../domain/delivery.js';
import { type Lane, LANES, type Load } from './load.js';

/** News that a receiver may have something to send. */
export interface Offer {
  receiverId: string;
  accountId: string;
  /** The earliest `availableAt` that it concerns. Reading begins there, past the dead rows of earlier deliveries. */
  from: number;
  priority: Priority;
}

type Named = Pick<Offer, 'receiverId' | 'accountId'>;

/** Has a receiver looked at before all others, since its gate may have opened on deliveries of any age. */
export const gateChanged = ({ receiverId, accountId }: Named): Offer => ({
  receiverId,
  accountId,
  from: 0,
  priority: 'test',
});

/** The same for a new throttle, which concerns only a receiver that is on the ready list. */
export const throttleChanged = (receiver: Named): Offer => ({ ...gateChanged(receiver), from: Infinity });

export interface Entry extends Omit<Offer, 'priority'> {
  lane: Lane;
  /** Before this, nothing of it can go. */
  at: number;
  limit: number;
  /** Before this, its gate is closed to a new event. */
  newEventsAt: number;
  turnsSoFar: number;
}

export type Outlook = Pick<Entry, 'from' | 'lane' | 'at' | 'limit' | 'newEventsAt'>;

/** Entries by account. A `Map` keeps the order in which the accounts take turns. */
type Ring = Map<string, Set<Entry>>;

export class ReadyList {
  private readonly entries = new Map<string, Entry>();
  /** The entries whose time has come. Those that have had no turn yet go before those that have a backlog. */
  private readonly due = new Map(LANES.map((lane): [Lane, [Ring, Ring]] => [lane, [new Map(), new Map()]]));
  /** The others, soonest last, so that waking one does not look at the many that cool down for long. */
  private readonly later: Entry[] = [];

  /** When the next entry's time comes. */
  get wakeAt(): number {
    return this.later.at(-1)?.at ?? Infinity;
  }

  get hasDue(): boolean {
    return this.entries.size > this.later.length;
  }

  /** Makes an entry no later and no less urgent than it was. Only a scan, which has asked the gate, gives `scanned`. */
  offer({ receiverId, accountId, from, priority }: Offer, scanned?: Pick<Entry, 'lane' | 'at'>): void {
    const at = scanned?.at ?? 0;
    const entry = this.entries.get(receiverId);
    if (!entry) {
      if (from < Infinity)
        this.file({
          receiverId,
          accountId,
          from,
          lane: scanned?.lane ?? priority,
          at,
          limit: Infinity,
          newEventsAt: 0,
          turnsSoFar: 0,
        });
      return;
    }
    const wasTimingOut = entry.lane === 'suspect' || entry.lane === 'dead';
    // A new event that may go does not wait behind the retries of all the dead receivers.
    const lane =
      scanned?.lane ??
      (wasTimingOut && priority !== 'test' && from >= entry.newEventsAt ? 'suspect' : priority);
    const movesLane = (scanned && wasTimingOut) || LANES.indexOf(lane) < LANES.indexOf(entry.lane);
    const next = {
      from: Math.min(entry.from, from),
      lane: movesLane ? lane : entry.lane,
      at: Math.min(entry.at, at),
      limit: Infinity,
    };
    const keepsPlace = next.lane === entry.lane && next.at === entry.at;
    if (!keepsPlace) this.remove(entry);
    Object.assign(entry, next);
    if (!keepsPlace) this.file(entry);
  }

  /** Up to `count` receivers from each lane for which `load` has room: the next in turn, less those of busier accounts. */
  shortlist(count: number, load: Load, now: number): Entry[] {
    this.wake(now);
    return LANES.flatMap((lane) => {
      if (!load.hasRoomIn(lane)) return [];
      const found: { entry: Entry; sends: number }[] = [];
      let idleAccounts = 0;
      for (const ring of this.due.get(lane) ?? []) {
        for (const [accountId, entries] of ring) {
          if (idleAccounts === count) break;
          const sends = load.ofAccount(accountId);
          const withRoom = [...entries].filter((entry) => load.hasRoomFor(entry, lane, entry.limit));
          found.push(...withRoom.map((entry, n) => ({ entry, sends: sends + n })));
          if (withRoom.length > 0 && sends === 0) idleAccounts++;
        }
      }
      return found
        .sort((a, b) => a.sends - b.sends)
        .slice(0, count)
        .map(({ entry }) => entry);
    });
  }

  /** Notes what a claim has found of a receiver. One that has nothing left, or waits for a person, is forgotten. */
  settle(entry: Entry, outlook: Outlook | undefined, turns: number): void {
    const accounts = this.ringOf(entry);
    if (turns === 0 && outlook?.lane === entry.lane && outlook.at === 0) {
      Object.assign(entry, outlook);
      return;
    }
    this.remove(entry);
    const siblings = accounts?.get(entry.accountId);
    entry.turnsSoFar += turns;
    if (turns > 0 && siblings && accounts?.delete(entry.accountId)) accounts.set(entry.accountId, siblings);
    if (outlook) this.file(Object.assign(entry, outlook));
  }

  private ringOf({ lane, turnsSoFar }: Entry): Ring | undefined {
    return this.due.get(lane)?.[turnsSoFar === 0 ? 0 : 1];
  }

  private wake(now: number): void {
    const woken = this.later.splice(this.countLaterThan(now));
    for (const entry of woken.reverse()) this.file(Object.assign(entry, { at: 0 }));
  }

  private countLaterThan(at: number): number {
    let [low, high] = [0, this.later.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((this.later[middle] as Entry).at > at) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  private file(entry: Entry): void {
    if (entry.at === Infinity) return;
    this.entries.set(entry.receiverId, entry);
    if (entry.at > 0) {
      this.later.splice(this.countLaterThan(entry.at), 0, entry);
      return;
    }
    const accounts = this.ringOf(entry);
    accounts?.set(entry.accountId, (accounts.get(entry.accountId) ?? new Set<Entry>()).add(entry));
  }

  private remove(entry: Entry): void {
    this.entries.delete(entry.receiverId);
    if (entry.at > 0) {
      const index = this.later.indexOf(entry, this.countLaterThan(entry.at));
      if (index >= 0) this.later.splice(index, 1);
      return;
    }
    const accounts = this.ringOf(entry);
    const siblings = accounts?.get(entry.accountId);
    if (siblings?.delete(entry) && siblings.size === 0) accounts?.delete(entry.accountId);
  }
}
