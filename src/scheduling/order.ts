/** Which of a receiver's deliveries goes next, and which receivers get the free sends? */
import type { Priority } from '../domain/delivery.js';
import { firstEventsLeft, type GateFacts, gateOf, type JobKind, leaseAt } from './gate.js';
import { type Lane, laneOf, type Load, type Rules } from './load.js';

/** A delivery in the queue. */
export interface Job extends JobKind {
  id: string;
  availableAt: number;
}

/** A receiver with the first of its deliveries of each kind, oldest first. In a timeout streak, its newest event follows. */
export interface Candidate {
  receiverId: string;
  accountId: string;
  facts: GateFacts;
  jobs: Job[];
}

/** What a receiver would send next. */
export interface Next {
  job: Job;
  lane: Lane;
  /** The receiver's own limit on sends under way. */
  limit: number;
  /** Now, or when it can. Infinity until someone opens its gate. */
  at: number;
}

/** What a dispatcher puts off, in `direct`: first attempts that others make, or retries while Temporal cannot take them. */
export interface Reach {
  /** Set in the default mode. */
  startsWorkflows?: boolean;
  leavesFirsts?: boolean;
  retriesInMs?: number;
}

export interface Moment extends Reach {
  now: number;
  load: Load;
  rules: Rules;
}

/** While others wait too, every fourth turn goes to a redelivery: within a receiver, and among the lanes. */
const isRedeliverysTurn = (turnsSoFar: number): boolean => turnsSoFar % 4 === 3;

export function nextOf(
  { receiverId, facts, jobs }: Candidate,
  turnsSoFar: number,
  { now, load, rules, leavesFirsts = false, retriesInMs = 0 }: Moment,
): Next | undefined {
  const { unbegun } = load.ofReceiver(receiverId);
  const times = jobs.map((job) => {
    const putOffMs = job.isRetry ? retriesInMs : leavesFirsts ? Infinity : 0;
    return Math.max(job.availableAt, leaseAt(gateOf(facts, job), unbegun, now), now + putOffMs);
  });
  const at = Math.min(...times);
  const due = inOrder(
    jobs.filter((_, n) => times[n] === at),
    facts,
  );
  const first = (priority: Priority): Job | undefined => due.find((job) => job.priority === priority);

  const mostUrgent = first('test') ?? first('event') ?? first('redelivery');
  if (!mostUrgent) return undefined;
  const job =
    first('test') ?? (isRedeliverysTurn(turnsSoFar) ? first('redelivery') : undefined) ?? mostUrgent;
  return { job, at, limit: gateOf(facts, job).limit, lane: laneOf(mostUrgent, facts, now, rules) };
}

/**
 * The oldest delivery goes first. After a timeout, retries are likely to hang again, so they wait while there are others.
 * Once a streak's first events have all hung, the newest event is the likeliest to be answered.
 */
function inOrder(jobs: Job[], { throttle }: GateFacts): Job[] {
  const untried = throttle?.isHanging ? jobs.filter((job) => !job.isRetry) : [];
  if (untried.length === 0) return jobs;
  return throttle?.streak && firstEventsLeft(throttle.streak) === 0 ? untried.reverse() : untried;
}

/** Tests go first. Receivers that do not answer get every other turn, as far as their share of the sends allows. */
function lanesInOrder(turnsSoFar: number): Lane[] {
  if (isRedeliverysTurn(turnsSoFar)) return ['test', 'redelivery', 'suspect', 'dead', 'event'];
  if (turnsSoFar % 2 === 1) return ['test', 'suspect', 'dead', 'event', 'redelivery'];
  return ['test', 'event', 'suspect', 'dead', 'redelivery'];
}

/** The account with the fewest sends goes first, and within it the receiver with the fewest. Of equals, the earliest listed. */
export function whoseTurn<Contender extends { candidate: Candidate; next: Next | undefined }>(
  contenders: Contender[],
  turnsSoFar: number,
  { now, load }: Moment,
): Contender | undefined {
  const lanes = lanesInOrder(turnsSoFar);
  let best: { contender: Contender; rank: number[] } | undefined;
  for (const contender of contenders) {
    const { candidate, next } = contender;
    if (!next || next.at > now || !load.hasRoomFor(candidate, next.lane, next.limit)) continue;
    const rank = [
      lanes.indexOf(next.lane),
      load.ofAccount(candidate.accountId),
      load.ofReceiver(candidate.receiverId).sends,
    ];
    if (!best || isBefore(rank, best.rank)) best = { contender, rank };
  }
  return best?.contender;
}

function isBefore(rank: number[], other: number[]): boolean {
  return (rank.map((value, n) => value - (other[n] ?? 0)).find((difference) => difference !== 0) ?? 0) < 0;
}

/**
 * Whether a retry that Temporal has woken gets a lease at once, which is then added to the load. Otherwise it joins the queue,
 * as a redelivery's always does, so that it passes no new event.
 */
export function admitRetry(candidate: Candidate, moment: Moment): boolean {
  const next = nextOf(candidate, 0, moment);
  if (!next || next.job.priority === 'redelivery' || !whoseTurn([{ candidate, next }], 0, moment))
    return false;
  moment.load.add(candidate, next.lane);
  return true;
}
