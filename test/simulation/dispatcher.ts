/** The dispatcher's loop around the real `Scheduler`. */
import type { Offer } from '../../src/scheduling/agenda.js';
import { backlogOf } from '../../src/scheduling/backlog.js';
import { Scheduler } from '../../src/scheduling/scheduler.js';
import type { Clock } from './clock.js';
import type { Queue } from './queue.js';
import type { Referee } from './referee.js';
import { type Delivery, RULES } from './rows.js';

const BATCH = 16;
const CLAIM_MS = 2;

export class Dispatcher {
  claims = 0;
  private readonly scheduler = new Scheduler(RULES);
  private claimAt = Infinity;

  constructor(
    private readonly clock: Clock,
    private readonly queue: Queue,
    private readonly referee: Referee,
    private readonly lease: (delivery: Delivery) => void,
  ) {}

  offer(offer: Offer): void {
    this.scheduler.offer(offer);
    this.wake();
  }

  wake(restMs = 0): void {
    const at = this.clock.now + Math.max(Math.ceil(restMs), CLAIM_MS);
    if (at >= this.claimAt) return;
    this.claimAt = at;
    this.clock.at(at, () => {
      if (this.claimAt === at) this.claim();
    });
  }

  /** The referee looks first, since a survey would make up for whatever the agenda has lost. */
  survey(): void {
    const [waiting, { now }] = [this.queue.survey(), this.clock];
    if (this.claimAt > now + CLAIM_MS) this.referee.resting(this.queue, waiting, backlogOf(waiting, now));
    this.scheduler.survey(waiting, now);
    this.wake();
  }

  private claim(): void {
    const [{ now }, { queue, scheduler }] = [this.clock, this];
    this.claimAt = Infinity;
    const shortlist = scheduler.shortlist(BATCH, now);
    if (shortlist) {
      this.claims++;
      const candidates = shortlist.entries.map(({ receiverId, from }) =>
        queue.candidate(queue.receivers.get(receiverId)!, from, shortlist.depth),
      );
      const view = { now, busy: queue.busy(), candidates, isOutage: false };
      for (const { id, receiverId } of scheduler.decide(shortlist, view, BATCH)) {
        const jobs: Delivery[] = candidates.find((each) => each.receiverId === receiverId)!.jobs;
        this.lease(jobs.find((job) => job.id === id)!);
      }
    }
    this.wake(scheduler.restMs(now));
  }
}
