import type { Target } from './connection-pool.js';

const MAX_WITNESSES = 3;
/** One dead host says nothing of our way out. */
const MIN_WITNESSES = 2;

/** A witness is the host of another account's receiver, which took a delivery lately and so should connect. */
export interface Witnesses {
  /** Their URLs, the most recent first. */
  find(exceptAccountId: string): Promise<string[]>;
  /** The addresses that the guard permits, if any. Undefined when DNS gives no answer. */
  resolve(url: string): Promise<string[] | undefined>;
  assertResolverUp(): Promise<void>;
  knock(target: Target): Promise<boolean>;
}

export type Finding = 'connected' | 'none_connects' | 'too_few';

/**
 * One check of our way out, shared by the accounts whose sends have failed. It asks each question once, and counts
 * for each account only the hosts that `find` gave for that account, so none is its own witness.
 */
export class WitnessCheck {
  private readonly lists = new Map<string, Promise<string[]>>();
  private readonly lookUps = new Map<string, Promise<string[] | undefined>>();
  private readonly knocks = new Map<string, Promise<boolean>>();
  private readonly failed: Target[] = [];
  private readonly accountsWithTooFew = new Set<string>();

  constructor(private readonly witnesses: Witnesses) {}

  /** Connects to the account's witnesses, unless enough of them have failed already. */
  async ask(accountId: string): Promise<Finding> {
    if (await this.clears(accountId)) return 'none_connects';

    const { targets, isDnsSilent } = await this.pick(await this.urlsFor(accountId));
    const isTooFew = targets.length < MIN_WITNESSES;
    const [isConnected, [resolver]] = await Promise.all([
      this.anyConnects(targets),
      // A lost route takes the resolver with it, and that must not pass for a want of witnesses.
      Promise.allSettled([isTooFew && isDnsSilent && this.witnesses.assertResolverUp()]),
    ]);
    if (isTooFew && !isDnsSilent) this.accountsWithTooFew.add(accountId);
    if (isConnected) return 'connected';
    if (resolver.status === 'rejected') throw resolver.reason;
    return isTooFew ? 'too_few' : 'none_connects';
  }

  /** Whether enough hosts of other accounts have failed in this check to clear this one. It connects to nothing. */
  async clears(accountId: string): Promise<boolean> {
    const origins = (await this.urlsFor(accountId)).map((url) => new URL(url).origin);
    const others = this.failed.filter(({ url }) => origins.includes(url.origin));
    return others.some((one) => others.some((other) => !sharesAddress(one, other)));
  }

  foundTooFew(accountId: string): boolean {
    return this.accountsWithTooFew.has(accountId);
  }

  private urlsFor(accountId: string): Promise<string[]> {
    return remember(this.lists, accountId, () => this.witnesses.find(accountId));
  }

  /** The first three that resolve, no two at one address. All are looked up at once, so slow names do not add up. */
  private async pick(urls: string[]): Promise<{ targets: Target[]; isDnsSilent: boolean }> {
    const candidates = urls.map((text) => {
      const url = new URL(text);
      return { url, lookUp: remember(this.lookUps, url.origin, () => this.witnesses.resolve(text)) };
    });
    const targets: Target[] = [];
    let isDnsSilent = false;
    for (const { url, lookUp } of candidates) {
      const addresses = await lookUp;
      isDnsSilent ||= addresses === undefined;
      if (!addresses?.length || targets.some((other) => sharesAddress(other, { url, addresses }))) continue;
      if (targets.push({ url, addresses }) === MAX_WITNESSES) break;
    }
    return { targets, isDnsSilent };
  }

  /** Settles at the first connection, so that a host that hangs delays nobody. */
  private anyConnects(targets: Target[]): Promise<boolean> {
    return new Promise((resolve, reject) => {
      const knocks = targets.map(async (target) => {
        if (await remember(this.knocks, target.url.origin, () => this.witnesses.knock(target))) resolve(true);
        else this.failed.push(target);
      });
      Promise.all(knocks).then(() => resolve(false), reject);
    });
  }
}

function sharesAddress(one: Target, other: Target): boolean {
  return one.addresses.some((address) => other.addresses.includes(address));
}

function remember<T>(answers: Map<string, Promise<T>>, key: string, ask: () => Promise<T>): Promise<T> {
  const answer = answers.get(key) ?? ask();
  answers.set(key, answer);
  // An answer may turn out not to be needed. Whoever does await it still gets its error.
  answer.catch(() => undefined);
  return answer;
}
