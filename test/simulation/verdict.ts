/** The promises that a run holds the rules to, and how each has fared. */
import { type Clock, HOUR, START } from './clock.js';
import type { Receiver } from './rows.js';

const PROMISES = {
  caps: 'sends stay within the caps of a receiver, an account and the service',
  wishes: 'a pause, max_per_minute, max_concurrent and Retry-After are obeyed',
  backoff: 'a backoff is at least nominal, and at most a tenth more',
  sixAttempts: 'a delivery has six attempts, and no more',
  hangingTold: 'a receiver that hangs is told of within five minutes',
  notices: 'a spell of failures has one notice, on time, and one when it ends',
  undelivered: 'undelivered events are told of, at most once an hour',
  healthyDelay: "a healthy account's event goes within a second",
  timedOutOnce: 'a receiver that timed out once is tried again within one timeout',
  tests: 'a test goes within one timeout',
  arrival: 'all that a working receiver is sent arrives, bursts at one that throttles included',
  recoveries: 'auto_recover recovers an event until it arrives, three times at most',
  rest: 'a receiver that keeps timing out is tried one request at a time, and rests in between',
  deadCost: "a dead receiver's attempts and open workflows do not grow with its events",
  nothingLeft: 'nothing is left waiting that could go',
} as const;
type PromiseName = keyof typeof PROMISES;

interface Tally {
  checked: number;
  broken: number;
  firstBreach?: string;
}

export class Verdict {
  private readonly tallies = Object.fromEntries(
    Object.keys(PROMISES).map((name) => [name, { checked: 0, broken: 0 }]),
  ) as Record<PromiseName, Tally>;

  constructor(private readonly clock: Clock) {}

  /** `seen` is the figure that was judged, for the report of a breach. */
  check(name: PromiseName, holds: boolean, { receiverId, kind }: Receiver, seen: number | string): void {
    const tally = this.tallies[name];
    tally.checked++;
    if (holds) return;
    tally.broken++;
    const hour = ((this.clock.now - START) / HOUR).toFixed(3);
    tally.firstBreach ??= `${receiverId} (${kind}) at hour ${hour}, with ${seen}`;
  }

  /** The promises that nothing in the run has put to the test. */
  get untried(): string[] {
    const names = Object.keys(PROMISES) as PromiseName[];
    return names.filter((name) => this.tallies[name].checked === 0).map((name) => PROMISES[name]);
  }

  get breaches(): string[] {
    return Object.entries(this.tallies)
      .filter(([, { broken }]) => broken > 0)
      .map(
        ([name, { broken, checked, firstBreach = '' }]) =>
          `${PROMISES[name as PromiseName]}: broken ${broken} of ${checked} times, first by ${firstBreach}`,
      );
  }
}
