/** One dispatcher's decisions, from what it has heard and what it has just read. The simulation drives this class too. */
import { ReadyList, type Entry, type Offer } from './ready-list.js';
import type { Waiting } from './backlog.js';
import { gateOf, leaseAt } from './gate.js';
import { type Busy, Load, type Rules } from './load.js';
import { type Candidate, type Job, type Moment, type Next, nextOf, type Reach, whoseTurn } from './order.js';

/**
 * Workflows wait for a worker in the order of their starts. So while many sends are under way, a backlog gets leases only
 * as fast as workers begin them, and a new event finds few workflows ahead of it.
 */
const BACKPRESSURE = { fromSends: 64, starting: 2, backlogAfterMs: 1_000, lookAgainMs: 50 };

/** The rows for one claim, all of one instant. */
export interface View {
  now: number;
  busy: Busy[];
  /** How many leases wait for a worker, for each process that sends. */
  starting: number;
  /** One for each entry of the shortlist, in its order. */
  candidates: Candidate[];
}

export interface Shortlist {
  entries: Entry[];
  /** How many deliveries of each kind to read for each. One fewer may be taken, so that the last shows what is left. */
  depth: number;
  /** Whether more accounts with no send may be waiting. If so, one that another dispatcher has just served gets no second. */
  hasMoreIdle: boolean;
}

/** A delivery that is to get a lease. It is its own `Offer`, should the lease not come about. */
export type Grant = Offer & { id: string };

export class Scheduler {
  private readonly readyList = new ReadyList();
  /** As of the last claim. */
  private load: Load;
  private turnsSoFar = 0;
  private isCongested = false;

  constructor(private readonly rules: Rules) {
    this.load = new Load([], 0, rules);
  }

  /** Not between `shortlist` and its `decide`, whose rows may be older than the offer. */
  offer(offer: Offer): void {
    this.readyList.offer(offer);
  }

  /** Takes in what a scan has found, under the same condition. */
  scan(waiting: Waiting[], now: number): void {
    const moment = { now, load: new Load([], now, this.rules), rules: this.rules };
    for (const { groups, ...receiver } of waiting) {
      const jobs = groups
        .filter(({ state }) => state === 'available')
        .map(({ priority, isRetry, since }) => ({ id: '', priority, isRetry, availableAt: since }));
      const next = nextOf({ ...receiver, jobs }, 0, moment);
      if (!next || next.at === Infinity) continue;
      const offer = { ...receiver, from: earliestOf(jobs), priority: next.job.priority };
      this.readyList.offer(offer, { lane: next.lane, at: next.at > now ? next.at : 0 });
    }
  }

  /** What to read for a claim, if anything. It is empty when receivers wait for room, which the load may have by now. */
  shortlist(limit: number, now: number): Shortlist | undefined {
    const entries = this.readyList.shortlist(limit, this.load, now);
    if (!this.readyList.hasDue) return undefined;
    const idle = entries.filter(
      ({ lane, accountId }) => lane === 'event' && this.load.ofAccount(accountId) === 0,
    );
    const hasMoreIdle = new Set(idle.map(({ accountId }) => accountId)).size === limit;
    return { entries, hasMoreIdle, depth: Math.min(limit, 2 * Math.ceil(limit / entries.length)) + 1 };
  }

  /** Gives up to `limit` leases, in order. */
  decide({ entries, depth, hasMoreIdle }: Shortlist, view: View, limit: number, reach: Reach = {}): Grant[] {
    const { now } = view;
    const moment: Moment = { ...reach, now, load: new Load(view.busy, now, this.rules), rules: this.rules };
    const contenders = entries.map((entry, n) => {
      const candidate = view.candidates[n] as Candidate;
      return { entry, candidate, taken: 0, next: nextOf(candidate, entry.turnsSoFar, moment) };
    });

    const grants: Grant[] = [];
    const waitsForIdle = ({ lane, accountId }: Entry): boolean =>
      hasMoreIdle && lane === 'event' && moment.load.ofAccount(accountId) > 0;

    const isCongested = (): boolean =>
      reach.startsWorkflows === true &&
      moment.load.total >= BACKPRESSURE.fromSends &&
      view.starting + grants.length >= BACKPRESSURE.starting;
    const isBacklog = (next: Next | undefined): boolean =>
      next !== undefined && next.lane !== 'test' && next.job.availableAt < now - BACKPRESSURE.backlogAfterMs;
    const mayGo = ({ entry, next, taken }: (typeof contenders)[number]): boolean =>
      taken < depth - 1 && !waitsForIdle(entry) && !(isCongested() && isBacklog(next));

    while (grants.length < limit) {
      const winner = whoseTurn(contenders.filter(mayGo), this.turnsSoFar, moment);
      if (!winner?.next) break;
      const { entry, candidate, next } = winner;
      const { id, priority, availableAt } = next.job;
      grants.push({
        id,
        receiverId: entry.receiverId,
        accountId: entry.accountId,
        priority,
        from: availableAt,
      });
      moment.load.add(candidate, next.lane);
      this.turnsSoFar++;
      winner.taken++;
      winner.candidate = { ...candidate, jobs: candidate.jobs.filter((job) => job !== next.job) };
      winner.next = nextOf(winner.candidate, entry.turnsSoFar + winner.taken, moment);
    }

    for (const { entry, candidate, next, taken } of contenders) {
      const outlook = next && {
        lane: next.lane,
        limit: next.limit,
        at: next.at > now ? next.at : 0,
        from: earliestOf(candidate.jobs),
        newEventsAt: leaseAt(gateOf(candidate.facts, { priority: 'event', isRetry: false }), 0, now),
      };
      this.readyList.settle(entry, outlook, taken);
    }
    this.load = moment.load;
    this.isCongested = grants.length < limit && isCongested();
    return grants;
  }

  /** How long nothing more can be claimed, unless there is an offer or a lease ends. */
  sleepMs(now: number): number {
    if (this.isCongested && this.readyList.hasDue) return BACKPRESSURE.lookAgainMs;
    const canClaim = this.readyList.shortlist(1, this.load, now).length > 0;
    return Math.max(canClaim ? 0 : this.readyList.wakeAt - now, 0);
  }
}

const earliestOf = (jobs: Job[]): number => Math.min(...jobs.map(({ availableAt }) => availableAt));
