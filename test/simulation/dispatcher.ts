/** One dispatcher's loop around the real `Scheduler`. */
import type { Offer } from '../../src/scheduling/ready-list.js';
import type { Waiting } from '../../src/scheduling/backlog.js';
import { type Grant, Scheduler } from '../../src/scheduling/scheduler.js';
import type { Clock } from './clock.js';
import type { Dice } from './dice.js';
import type { Queue } from './queue.js';
import { type Delivery, RULES } from './rows.js';

const BATCH = 16;
const CLAIM_MS = 2;
const LONGEST_WRITE_MS = 5;
const LONGEST_SLEEP_AFTER_RACE_MS = 10;

export interface Surroundings {
  clock: Clock;
  dice: Dice;
  queue: Queue;
  lease: (delivery: Delivery) => void;
}

export class Dispatcher {
  private readonly scheduler = new Scheduler(RULES);
  private claimAt = Infinity;
  /** Set between a claim's read and its write. It holds the notifications that the dispatcher will get afterwards. */
  private news?: (() => void)[];

  constructor(
    private readonly around: Surroundings,
    private readonly counts: { claims: number; lostRaces: number },
  ) {}

  get isIdle(): boolean {
    return !this.news && this.claimAt > this.around.clock.now + LONGEST_SLEEP_AFTER_RACE_MS;
  }

  offer(offer: Offer): void {
    this.tell(() => this.scheduler.offer(offer));
  }

  learn(waiting: Waiting[], now: number): void {
    this.tell(() => this.scheduler.scan(waiting, now));
  }

  wake(): void {
    this.tell(() => undefined);
  }

  private tell(news: () => void): void {
    if (this.news) this.news.push(news);
    else {
      news();
      this.claimIn(0);
    }
  }

  private claimIn(ms: number): void {
    const { clock } = this.around;
    const at = clock.now + Math.max(Math.ceil(ms), CLAIM_MS);
    if (at >= this.claimAt) return;
    this.claimAt = at;
    clock.at(at, () => {
      if (this.claimAt === at) this.claim();
    });
  }

  private claim(): void {
    const { clock, dice, queue } = this.around;
    this.claimAt = Infinity;
    const [grants, leasesAtRead] = [this.decide(), queue.leasesGiven];
    if (grants.size === 0) {
      this.sleep();
      return;
    }
    this.news = [];
    clock.after(dice.between(1, LONGEST_WRITE_MS), () => this.write(grants, leasesAtRead));
  }

  private decide(): Map<Grant, Delivery> {
    const [{ clock, queue }, { scheduler }] = [this.around, this];
    const shortlist = scheduler.shortlist(BATCH, clock.now);
    if (!shortlist) return new Map();
    this.counts.claims++;
    const candidates = shortlist.entries.map(({ receiverId, from }) =>
      queue.candidate(queue.receivers.get(receiverId)!, from, shortlist.depth),
    );
    const view = { now: clock.now, busy: queue.busy(), starting: 0, candidates };
    return new Map(
      scheduler.decide(shortlist, view, BATCH).map((grant) => {
        const jobs: Delivery[] = candidates.find((each) => each.receiverId === grant.receiverId)!.jobs;
        return [grant, jobs.find((job) => job.id === grant.id)!];
      }),
    );
  }

  /** As in PostgreSQL, a write gives no lease if any lease has been given since its read. */
  private write(grants: Map<Grant, Delivery>, leasesAtRead: number): void {
    const { dice, queue, lease } = this.around;
    const hasLost = queue.leasesGiven > leasesAtRead;
    for (const [grant, delivery] of grants) {
      if (hasLost) this.offer(grant);
      else if (delivery.receiver.pending.has(delivery)) lease(delivery);
    }
    const news = this.news!;
    this.news = undefined;
    for (const each of news) each();
    if (hasLost) {
      this.counts.lostRaces++;
      this.claimIn(dice.between(0, LONGEST_SLEEP_AFTER_RACE_MS));
    } else if (news.length > 0) this.claimIn(0);
    else this.sleep();
  }

  private sleep(): void {
    this.claimIn(this.scheduler.sleepMs(this.around.clock.now));
  }
}
