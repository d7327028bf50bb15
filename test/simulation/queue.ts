/** The queue's table in memory, with the reads that the service makes of it. */
import type { JobState } from '../../src/domain/delivery.js';
import type { Group, Waiting } from '../../src/scheduling/backlog.js';
import type { Busy } from '../../src/scheduling/load.js';
import type { Candidate } from '../../src/scheduling/order.js';
import type { Delivery, Receiver } from './rows.js';

const kindOf = ({ priority, isRetry }: Delivery): string => (isRetry ? `${priority} again` : priority);

export class Queue {
  readonly receivers = new Map<string, Receiver>();
  leasesGiven = 0;
  /** Each receiver's available deliveries by kind, oldest first. */
  private readonly available = new Map<Receiver, Map<string, Delivery[]>>();
  private readonly leases = new Map<Receiver, Busy>();

  /** Every change of state goes through here. Null takes the delivery out of the queue. */
  move(delivery: Delivery, state: JobState | null, availableAt = delivery.availableAt): void {
    const { pending } = delivery.receiver;
    if (pending.has(delivery)) this.index(delivery, -1);
    if (state === null) {
      pending.delete(delivery);
      return;
    }
    if (state === 'leased') this.leasesGiven++;
    delivery.state = state;
    delivery.availableAt = availableAt;
    delivery.isRetry = delivery.attempts > 0;
    pending.add(delivery);
    this.index(delivery, 1);
  }

  busy(): Busy[] {
    const busy: Busy[] = [];
    for (const [{ facts }, row] of this.leases) {
      row.timeouts = facts.pace?.timeouts;
      busy.push(row);
    }
    return busy;
  }

  /** Leases that have connected. */
  sending(receiver: Receiver): number {
    const row = this.leases.get(receiver);
    return row ? row.sends - row.unbegun : 0;
  }

  /** The first `depth` available deliveries of each kind, from `from` on, merged oldest first. */
  candidate(receiver: Receiver, from: number, depth: number): Candidate & { jobs: Delivery[] } {
    const jobs: Delivery[] = [];
    for (const list of this.available.get(receiver)?.values() ?? []) {
      const first = list.findIndex(({ availableAt }) => availableAt >= from);
      if (first >= 0) jobs.push(...list.slice(first, first + depth));
    }
    jobs.sort((a, b) => a.availableAt - b.availableAt);
    return { receiverId: receiver.receiverId, accountId: receiver.accountId, facts: receiver.facts, jobs };
  }

  /** A survey of what is available. No lease lapses here, and no backoff is overdue. */
  survey(): Waiting[] {
    return [...this.available].map(([{ receiverId, accountId, facts }, kinds]) => {
      const groups = [...kinds.values()].map((list): Group => {
        const { priority, availableAt: since } = list[0]!;
        return {
          state: 'available',
          priority,
          isOver: false,
          count: list.length,
          since,
          waitingSince: since,
        };
      });
      return { receiverId, accountId, facts, groups };
    });
  }

  private index(delivery: Delivery, change: 1 | -1): void {
    const { receiver, state } = delivery;
    if (state === 'available') {
      if (change > 0) this.list(delivery);
      else this.unlist(delivery);
    } else if (state === 'leased' || state === 'sending') {
      const { receiverId, accountId } = receiver;
      const row = this.leases.get(receiver) ?? { receiverId, accountId, sends: 0, unbegun: 0 };
      row.sends += change;
      if (state === 'leased') row.unbegun += change;
      if (row.sends > 0) this.leases.set(receiver, row);
      else this.leases.delete(receiver);
    }
  }

  private list(delivery: Delivery): void {
    const kinds = this.available.get(delivery.receiver) ?? new Map<string, Delivery[]>();
    const list = kinds.get(kindOf(delivery)) ?? [];
    list.splice(
      list.findLastIndex(({ availableAt }) => availableAt <= delivery.availableAt) + 1,
      0,
      delivery,
    );
    this.available.set(delivery.receiver, kinds.set(kindOf(delivery), list));
  }

  private unlist(delivery: Delivery): void {
    const kinds = this.available.get(delivery.receiver)!;
    const list = kinds.get(kindOf(delivery))!;
    list.splice(list.indexOf(delivery), 1);
    if (list.length === 0) kinds.delete(kindOf(delivery));
    if (kinds.size === 0) this.available.delete(delivery.receiver);
  }
}
