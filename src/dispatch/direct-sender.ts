import { setTimeout } from 'node:timers/promises';
import { OneAtATime } from '../db/batching/one-at-a-time.js';
import type { LeaseStore } from '../db/queue/lease-store.js';
import type {
  AttemptEnd,
  AttemptId,
  DeliveryActivities,
  JournalInput,
  JournalState,
} from '../domain/activities.js';
import { leaseMs } from '../domain/deadlines.js';
import type { Lease } from '../domain/delivery.js';
import { type RetrySettings, retryFor } from '../domain/retry-policy.js';
import type { RetryStarts } from './retry-starts.js';

const JOURNAL_AGAIN_MS = 500;

/**
 * Signing and encrypting many large bodies in one turn of the event loop would stall every other account. So an
 * account's large sends begin one after another, at this many bytes a millisecond.
 */
const LARGE_BYTES = 50_000;

export interface DirectDependencies {
  steps: DeliveryActivities;
  leases: LeaseStore;
  retries: RetryStarts;
  retry: RetrySettings;
  sendTimeoutMs: number;
  /** Whether this process cannot reach receivers, while another process can. */
  standsAside: () => boolean;
  onFailure: (error: unknown) => void;
}

/**
 * Makes first attempts with no workflow, using the workflow's three steps. If an attempt is interrupted, its lease
 * lapses and the job is queued again.
 */
export class DirectSender {
  private readonly underWay = new Map<string, Promise<void>>();
  private readonly largeSends = new OneAtATime();

  constructor(private readonly uses: DirectDependencies) {}

  get standsAside(): boolean {
    return this.uses.standsAside();
  }

  /** A job may be leased again while its outcome is still waiting for the database. It is not sent a second time. */
  send(lease: Lease): void {
    if (this.underWay.has(lease.id)) return;
    const made = this.attempt(lease).catch(this.uses.onFailure);
    this.underWay.set(
      lease.id,
      made.finally(() => this.underWay.delete(lease.id)),
    );
  }

  async drain(): Promise<void> {
    await Promise.all(this.underWay.values());
  }

  private async attempt(lease: Lease): Promise<void> {
    const attempt = { deliveryId: lease.id, number: 1 };
    const end = await this.checkAndPost(attempt, lease);
    if (end?.next !== 'journal') return;
    const { status, pauseMs } = await this.writeJournal({
      ...attempt,
      result: end.result,
      retry: retryFor(lease, this.uses.retry),
    });
    if (status === 'pending') this.uses.retries.add({ ...lease, attempts: 1 }, pauseMs);
  }

  /**
   * Returns undefined if the job goes back to the queue. There is no workflow id to stop another process from sending
   * the same job, so a send begins only if it can end before the lease lapses.
   */
  private async checkAndPost(attempt: AttemptId, lease: Lease): Promise<AttemptEnd | undefined> {
    const { steps, leases, sendTimeoutMs } = this.uses;
    const lapsesAt = performance.now() + leaseMs(sendTimeoutMs);
    const gapMs = Math.floor((lease.bodyBytes ?? 0) / LARGE_BYTES);
    if (gapMs > 0) await this.largeSends.run(lease.accountId, () => setTimeout(gapMs));

    const dns = await steps.checkDns(attempt, lease.origin);
    if (dns.next !== 'post') return dns.next === 'wait' ? undefined : dns;
    if (performance.now() + sendTimeoutMs > lapsesAt) return undefined;

    const verdict = await steps.postSigned({ ...attempt, checked: dns.checked });
    if (verdict.next === 'resolve' && performance.now() < lapsesAt) await leases.stepBack(attempt.deliveryId);
    return verdict.next === 'wait' || verdict.next === 'resolve' ? undefined : verdict;
  }

  /** Retries until the outcome is written, because there is no workflow history to keep it. */
  private async writeJournal(input: JournalInput): Promise<JournalState> {
    for (;;) {
      try {
        return await this.uses.steps.writeJournal(input);
      } catch (error) {
        this.uses.onFailure(error);
        await setTimeout(JOURNAL_AGAIN_MS);
      }
    }
  }
}
