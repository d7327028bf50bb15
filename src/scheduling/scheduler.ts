/** One dispatcher's decisions, from what it has heard and what it has just read. The simulation drives this class too. */
import { ReadyList, type Entry, type Offer, type Outlook } from './ready-list.js';
import type { Waiting } from './backlog.js';
import { CONGESTED_SLEEP_MS, isBacklog, isCongested } from './backpressure.js';
import { gateOf, leaseAt } from './gate.js';
import { type Busy, Load, type Rules } from './load.js';
import { type Candidate, type Job, type Moment, type Next, nextOf, type Reach, whoseTurn } from './order.js';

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

/** A shortlisted receiver during one claim. */
interface Contender {
  entry: Entry;
  /** Its jobs are those that this claim has not chosen yet. */
  candidate: Candidate;
  next: Next | undefined;
  /** How many of its jobs this claim has chosen. */
  taken: number;
}

export class Scheduler {
  private readonly readyList = new ReadyList();
  /** As of the last claim. */
  private load: Load;
  private turnsSoFar = 0;
  private wasCongested = false;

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

  /** Chooses up to `limit` jobs to lease, in order, and updates the ready list with what the rows showed. */
  decide(shortlist: Shortlist, view: View, limit: number, reach: Reach = {}): Grant[] {
    const { now, busy, candidates, starting } = view;
    const moment: Moment = { ...reach, now, load: new Load(busy, now, this.rules), rules: this.rules };
    const contenders = shortlist.entries.map((entry, n): Contender => {
      const candidate = candidates[n] as Candidate;
      return { entry, candidate, taken: 0, next: nextOf(candidate, entry.turnsSoFar, moment) };
    });

    const grants: Grant[] = [];
    while (grants.length < limit) {
      const holdsBacklog = isCongested(moment, starting + grants.length);
      const eligible = contenders.filter(
        (each) => mayTakeMore(each, shortlist, moment) && !(holdsBacklog && isBacklog(each.next, now)),
      );
      const winner = whoseTurn(eligible, this.turnsSoFar, moment);
      if (!winner?.next) break;
      grants.push(takeTurn(winner, winner.next, moment));
      this.turnsSoFar++;
    }

    for (const each of contenders) this.readyList.settle(each.entry, outlookOf(each, now), each.taken);
    this.load = moment.load;
    this.wasCongested = grants.length < limit && isCongested(moment, starting + grants.length);
    return grants;
  }

  /** How long nothing more can be claimed, unless there is an offer or a lease ends. */
  sleepMs(now: number): number {
    if (this.wasCongested && this.readyList.hasDue) return CONGESTED_SLEEP_MS;
    const canClaim = this.readyList.shortlist(1, this.load, now).length > 0;
    return Math.max(canClaim ? 0 : this.readyList.wakeAt - now, 0);
  }
}

function mayTakeMore(
  { entry, taken }: Contender,
  { depth, hasMoreIdle }: Shortlist,
  { load }: Moment,
): boolean {
  const yieldsToIdle = hasMoreIdle && entry.lane === 'event' && load.ofAccount(entry.accountId) > 0;
  return taken < depth - 1 && !yieldsToIdle;
}

/** Counts the chosen job toward the load, and moves the contender on to its next job. */
function takeTurn(contender: Contender, { job, lane }: Next, moment: Moment): Grant {
  const { entry, candidate } = contender;
  moment.load.add(candidate, lane);
  contender.taken++;
  contender.candidate = { ...candidate, jobs: candidate.jobs.filter((other) => other !== job) };
  contender.next = nextOf(contender.candidate, entry.turnsSoFar + contender.taken, moment);
  const { receiverId, accountId } = entry;
  return { id: job.id, receiverId, accountId, priority: job.priority, from: job.availableAt };
}

/** Returns undefined if the receiver has no job left. */
function outlookOf({ candidate, next }: Contender, now: number): Outlook | undefined {
  if (!next) return undefined;
  return {
    lane: next.lane,
    limit: next.limit,
    at: next.at > now ? next.at : 0,
    from: earliestOf(candidate.jobs),
    newEventsAt: leaseAt(gateOf(candidate.facts, { priority: 'event', isRetry: false }), 0, now),
  };
}

const earliestOf = (jobs: Job[]): number => Math.min(...jobs.map(({ availableAt }) => availableAt));
