/**
 * Whose fault is a failure? One that is ours uses up no attempt. One that is the event's uses up an attempt, and slows
 * nothing else. Any other is the receiver's, and changes its throttle. Times are milliseconds on any one clock.
 */
import type { AttemptError, TimedOutcome } from '../domain/outcome.js';
import { isTimeout, type Throttle } from './throttle.js';


/** A freeze excuses a failure only if it lasted this long, and took this share of the attempt's time. */
const MIN_FROZEN_MS = 2_000;
const MIN_FROZEN_SHARE = 0.2;

/** The least time between two rounds of test connections, and between two rechecks of something that is down. */
export const CHECK_EVERY_MS = 2_000;

export type Dependency = 'resolver' | 'proxy' | 'network';

export interface Period {
  from: number;
  /** Infinity while it lasts. */
  to: number;
}

/** A look-up or a send that got no reply. */
export interface Failure extends Period {
  /** Those of our dependencies whose outage would look like this. */
  suspects: Dependency[];
  /** The proxy asked for a password. Some do that for an address that their rules forbid. */
  wantsPassword?: boolean;
}

export interface FailedHost {
  addresses: string[];
  failedAt: number;
}

/** Other accounts' hosts that took a delivery lately. An account's own hosts never excuse it. */
export interface OtherHosts {
  /** Those that an ordinary send or a test connection has failed to reach. */
  failed: FailedHost[];
  /** When the latest finished round of test connections for this account began. */
  testedAt: number;
  /** That round found fewer than two hosts to test. */
  areTooFew: boolean;
}

export interface Evidence {
  /** When our process did not run. */
  freezes: Period[];
  /** The latest outage of each dependency. The network's begins at the last connection before it. */
  outages: Partial<Record<Dependency, Period>>;
  /** When each last worked: an answered control question was sent, or a new connection was made. */
  workedAt: Record<Dependency, number>;
  /** As seen from the failure's account. Undefined until they have been listed. */
  otherHosts?: OtherHosts;
}

export type Verdict =
  | { is: 'ours'; cause: Dependency | 'freeze' }
  | { is: 'not_ours' }
  | { is: 'unknown'; needs: Dependency | 'other_hosts' };

/** When the verdict is `unknown`, check what it needs and ask again. */
export function blame(failure: Failure, evidence: Evidence): Verdict {
  if (wasFrozen(failure, evidence.freezes)) return { is: 'ours', cause: 'freeze' };

  const verdicts = failure.suspects.map((suspect): Verdict => {
    if (suspect === 'network') return blameNetwork(failure, evidence);
    if (overlaps(failure, evidence.outages[suspect])) return { is: 'ours', cause: suspect };
    // An answer from before the failure says nothing of a dependency that has just gone down.
    return evidence.workedAt[suspect] >= failure.to ? { is: 'not_ours' } : { is: 'unknown', needs: suspect };
  });
  const first = (is: Verdict['is']): Verdict | undefined => verdicts.find((verdict) => verdict.is === is);
  return first('ours') ?? first('unknown') ?? { is: 'not_ours' };
}

function blameNetwork(failure: Failure, { outages, workedAt, otherHosts }: Evidence): Verdict {
  if (overlaps(failure, outages.network)) {
    if (failure.wantsPassword) return { is: 'ours', cause: 'network' };
    if (!otherHosts) return { is: 'unknown', needs: 'other_hosts' };
    if (showOutage(otherHosts.failed, outages.network.from)) return { is: 'ours', cause: 'network' };
  }
  if (workedAt.network >= failure.to) return { is: 'not_ours' };

  // A small installation need not wait for another round that could only find too few hosts again.
  const validForMs = otherHosts?.areTooFew && !failure.wantsPassword ? CHECK_EVERY_MS : 0;
  if (!otherHosts || otherHosts.testedAt + validForMs < failure.to)
    return { is: 'unknown', needs: 'network' };
  if (failure.wantsPassword) return { is: 'ours', cause: 'network' };
  // A lost route takes the resolver with it, which leaves no host to test.
  return overlaps(failure, outages.resolver) ? { is: 'ours', cause: 'resolver' } : { is: 'not_ours' };
}

/** One dead server says nothing about our network, so it takes two that share no address. */
export function showOutage(hosts: FailedHost[], since: number): boolean {
  const failed = hosts.filter(({ failedAt }) => failedAt >= since);
  return failed.some((one) => failed.some((other) => !shareAddress(one, other)));
}

export function shareAddress(one: { addresses: string[] }, other: { addresses: string[] }): boolean {
  return one.addresses.some((address) => other.addresses.includes(address));
}

export function wasFrozen({ from, to }: Period, freezes: Period[]): boolean {
  const frozenMs = freezes.reduce(
    (sum, freeze) => sum + Math.max(0, Math.min(to, freeze.to) - Math.max(from, freeze.from)),
    0,
  );
  return frozenMs >= Math.max(MIN_FROZEN_MS, (to - from) * MIN_FROZEN_SHARE);
}

/** An outage that was found only after the failure counts too, and so does one that ended during it. */
function overlaps(failure: Failure, outage: Period | undefined): outage is Period {
  return outage !== undefined && outage.to >= failure.from;
}

export interface AttemptFacts {
  outcome: TimedOutcome;
  /** How the delivery's previous attempt failed. Null at a first attempt. */
  previousError: AttemptError | null;
  /** Whether the receiver has answered a send that began after this one. */
  isOvertaken: boolean;
  isTest: boolean;
}

/** For a failure that is not ours. A timeout is the event's if the receiver has answered since the event began to hang. */
export function isEventsFault(attempt: AttemptFacts, throttle: Throttle | null): boolean {
  const { outcome, previousError, isOvertaken, isTest } = attempt;
  const hungBeforeLastAnswer = previousError === outcome.error && !throttle?.streak;
  return isTimeout(outcome) && (isOvertaken || hungBeforeLastAnswer || isTest);
}
