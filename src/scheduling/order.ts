/** Which of a receiver's deliveries goes next, and which receivers get the free sends? */
import type { Priority } from '../domain/delivery.js';
import { type GateFacts, gateOf, leaseAt } from './gate.js';
import { type Lane, laneOf, type Load, type Rules } from './load.js';

/** A delivery in the queue. */
export interface Job {
  id: string;
  priority: Priority;
  /** Whether it has had an attempt, and so has a workflow that is open. */
  isRetry: boolean;
  availableAt: number;
}

/** A receiver with the first of its deliveries of each kind, oldest first. */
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

/** What a dispatcher puts off, in `direct`: first attempts that others should make, or retries while Temporal cannot take them. */
export interface Reach {
  firstsAfterMs?: number;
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
  { now, load, rules, firstsAfterMs = 0, retriesInMs = 0 }: Moment,
): Next | undefined {
  const { unbegun } = load.ofReceiver(receiverId);
  const [forTests, forOthers] = [gateOf(facts, true), gateOf(facts, false)];
  const [testsAt, othersAt] = [leaseAt(forTests, unbegun, now), leaseAt(forOthers, unbegun, now)];
  const timeOf = (job: Job): number =>
    Math.max(
      job.availableAt + (job.isRetry ? 0 : firstsAfterMs),
      job.priority === 'test' ? testsAt : othersAt,
      now + (job.isRetry ? retriesInMs : 0),
    );
  const at = Math.min(...jobs.map(timeOf));
  const due = jobs.filter((job) => timeOf(job) === at);
  const first = (priority: Priority): Job | undefined => due.find((job) => job.priority === priority);

  const timeouts = facts.pace?.timeouts;
  const mostUrgent = first('test') ?? first('event') ?? first('redelivery');
  if (!mostUrgent) return undefined;
  const job =
    first('test') ??
    // Trying a dead receiver with a fresh delivery each time would leave one more workflow open each time.
    (timeouts && due.find(({ isRetry }) => isRetry)) ??
    (isRedeliverysTurn(turnsSoFar) ? first('redelivery') : undefined) ??
    mostUrgent;
  const { limit } = job.priority === 'test' ? forTests : forOthers;
  return { job, at, limit, lane: laneOf(mostUrgent.priority, timeouts, now, rules) };
}

/** Tests go first. Those that time out get every other turn, of which their small share of the sends lets them use few. */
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
