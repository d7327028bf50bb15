import { setTimeout } from 'node:timers/promises';
import { ProxyError, type EgressProxy, type ProxyRefusal } from './proxy.js';
import { WitnessCheck, type Finding, type Witnesses } from './witness-check.js';

/** The least time from the start of one check to the start of the next. */
const CHECK_EVERY_MS = 2_000;

/** Our own fault: it uses up no attempt, and says nothing of the receiver. */
export class WayOutError extends Error {
  override readonly name = 'WayOutError';
}

/** A send that made no connection. */
export interface FailedSend {
  /** Without it no witness is asked. */
  accountId?: string;
  /** By `performance.now()`. */
  startedAt: number;
  refusal?: ProxyRefusal;
}

type Cause = { kind: 'proxy' } | { kind: 'hosts'; check: WitnessCheck; accountId?: string };

interface Round {
  accountIds: Set<string>;
  check: WitnessCheck;
  /** By account. Empty once anything has connected. */
  findings: Promise<Map<string | undefined, Finding>>;
}

/**
 * Knows whether our own way out works. It asks nothing until a send has failed to connect, and once it has found a
 * fault it keeps checking until that ends, or until `signal` aborts.
 */
export class WayOutWatch {
  /** The latest. It is kept once it has ended, for the sends that began during it. */
  private outage?: { cause: Cause; endsAt: number };
  private isRechecking = false;
  private connections = 0;
  private readonly awaitingConnection = new Set<() => void>();
  private last?: { check: WitnessCheck; startedAt: number };
  /** The check that is still to begin, which all who wait share. */
  private next?: Round;

  constructor(
    private readonly witnesses: Witnesses,
    private readonly proxy: EgressProxy | undefined,
    private readonly signal: AbortSignal,
    private readonly onChange: () => void,
  ) {}

  /** The last known state. */
  get isDown(): boolean {
    return this.outage?.endsAt === Infinity;
  }

  /** A new connection to any host shows that the way out works. One that was kept alive does not. */
  noteConnection(): void {
    this.connections += 1;
    this.end();
    for (const wake of this.awaitingConnection) wake();
  }

  noteProxyDown(): void {
    this.begin({ kind: 'proxy' });
  }

  /** Throws unless the send's failure is the receiver's. */
  async assertUp(send: FailedSend): Promise<void> {
    const { accountId, refusal } = send;
    const connections = this.connections;
    await this.assertOutsideOutage(send);
    if (this.connections !== connections) return;
    if (!refusal?.wantsCredentials && (accountId === undefined || this.justFoundTooFew(accountId))) return;

    const { check, findings } = this.join(accountId);
    const finding = (await this.unlessConnected(findings))?.get(accountId);
    if (finding === 'none_connects') throw noHostConnects(refusal);
    if (refusal?.wantsCredentials && this.connections === connections) {
      if (!this.isDown) this.begin({ kind: 'hosts', check, accountId });
      throw noHostConnects(refusal);
    }
    // An earlier check may have found an outage while this send waited.
    await this.assertOutsideOutage(send);
  }

  /** A send that overlapped an outage is excused even if the way out is back, but never by its own account's hosts. */
  private async assertOutsideOutage({ accountId, startedAt, refusal }: FailedSend): Promise<void> {
    if (!this.outage || this.outage.endsAt < startedAt) return;
    const { cause } = this.outage;
    if (cause.kind === 'proxy') throw new WayOutError('The egress proxy was down during the send');
    if (accountId === undefined ? this.isDown : await cause.check.clears(accountId))
      throw noHostConnects(refusal);
  }

  /** Spares a small installation the wait for a check that could only say the same. */
  private justFoundTooFew(accountId: string): boolean {
    return this.msToNextCheck() > 0 && this.last?.check.foundTooFew(accountId) === true;
  }

  private msToNextCheck(): number {
    return Math.max(0, (this.last?.startedAt ?? -Infinity) + CHECK_EVERY_MS - performance.now());
  }

  private async unlessConnected<T>(work: Promise<T>): Promise<T | undefined> {
    let wake = (): void => undefined;
    const connection = new Promise<undefined>((resolve) => (wake = () => resolve(undefined)));
    this.awaitingConnection.add(wake);
    return Promise.race([work, connection]).finally(() => this.awaitingConnection.delete(wake));
  }

  /** A check that begins after this call: an earlier one says nothing of a way out that has just gone. */
  private join(accountId: string | undefined): Round {
    if (!this.next) {
      const [accountIds, check] = [new Set<string>(), new WitnessCheck(this.witnesses)];
      this.next = { accountIds, check, findings: this.run(check, accountIds) };
    }
    if (accountId !== undefined) this.next.accountIds.add(accountId);
    return this.next;
  }

  private async run(check: WitnessCheck, accountIds: Set<string>): Round['findings'] {
    await setTimeout(this.msToNextCheck(), undefined, { signal: this.signal });
    this.next = undefined;
    const findings = new Map<string, Finding>();
    if (this.awaitingConnection.size === 0 && !this.isDown) return findings;

    this.last = { check, startedAt: performance.now() };
    const connections = this.connections;
    const ask = async (accountId: string): Promise<void> => {
      if (this.connections !== connections) return;
      findings.set(accountId, await check.ask(accountId));
      if (findings.get(accountId) === 'connected') this.noteConnection();
    };
    // One account goes first, since a connection answers for all the others.
    await Promise.all([...accountIds].slice(0, 1).map(ask));
    await Promise.all([...accountIds].slice(1).map(ask));
    this.signal.throwIfAborted();
    if (this.connections !== connections) return new Map();

    const accountId = [...accountIds].find((id) => findings.get(id) === 'none_connects');
    if (accountId !== undefined) this.begin({ kind: 'hosts', check, accountId });
    return findings;
  }

  private begin(cause: Cause): void {
    if (this.signal.aborted) return;
    this.outage = { cause, endsAt: Infinity };
    if (!this.isRechecking) void this.recheckUntilUp();
    this.onChange();
  }

  private end(): void {
    if (!this.outage || !this.isDown) return;
    this.outage.endsAt = performance.now();
    this.onChange();
  }

  private async recheckUntilUp(): Promise<void> {
    this.isRechecking = true;
    while (this.outage && this.isDown && !this.signal.aborted) {
      // A check that throws has shown nothing to work, so the fault stands.
      await this.recheck(this.outage.cause).catch((error: unknown) => {
        if (error instanceof ProxyError && this.isDown) this.noteProxyDown();
      });
    }
    this.isRechecking = false;
  }

  /** Ends the outage if its cause is gone, unless a newer one has been found meanwhile. */
  private async recheck(cause: Cause): Promise<void> {
    if (cause.kind === 'proxy') {
      await setTimeout(CHECK_EVERY_MS, undefined, { signal: this.signal });
      await this.proxy?.assertUp();
      if (this.outage?.cause.kind === 'proxy') this.end();
    } else {
      // Finding that none connects renews the cause. So if it is still this one, too few witnesses are left.
      await this.join(cause.accountId).findings;
      if (this.outage?.cause === cause) this.end();
    }
  }
}

function noHostConnects(refusal?: ProxyRefusal): WayOutError {
  return new WayOutError(refusal?.message ?? 'Our own way out is down: no other host connects either');
}
