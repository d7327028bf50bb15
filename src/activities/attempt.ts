import { setTimeout } from 'node:timers/promises';
import type { Keyring } from '../crypto/keyring.js';
import { requestHeaders } from '#receiver/request-headers.js';
import type { AttemptStore, DeliveryState, SendState } from '../db/queue/attempt-store.js';
import type { TurnStore } from '../db/queue/turn-store.js';
import type {
  AttemptEnd,
  AttemptId,
  AttemptResult,
  DnsVerdict,
  JournalInput,
  JournalState,
  PostInput,
  PostVerdict,
} from '../domain/activities.js';
import { DNS_FRESH_MS, DNS_TIMEOUT_MS } from '../domain/deadlines.js';
import type { Outcome } from '../domain/outcome.js';
import { backoffAfter, type RetrySettings } from '../domain/retry-policy.js';
import type { Egress } from '../egress/egress.js';
import type { AttemptLog } from './attempt-log.js';

export interface AttemptDependencies {
  attempts: AttemptStore;
  turns: TurnStore;
  egress: Egress;
  keyring: Keyring;
  attemptLog: AttemptLog;
  sendTimeoutMs: number;
}

function isOwed<State extends DeliveryState>(delivery: State | undefined): delivery is State {
  return delivery?.status === 'pending' && !delivery.recorded;
}

/** An attempt must not be made when it already has been, or when its delivery is over. */
function endWithoutSending(delivery: DeliveryState | undefined): AttemptEnd {
  if (delivery?.recorded) return { next: 'journal', result: delivery.recorded };
  return { next: 'stop', status: delivery?.status ?? 'cancelled' };
}

function resultOf(outcome: Outcome, startedAt: number): AttemptResult {
  return { ...outcome, startedAt, durationMs: Date.now() - startedAt, recorded: false };
}

/** One attempt, top to bottom. A receiver's failure is a result; only the service's own faults are thrown. */
export class AttemptSteps {
  constructor(private readonly uses: AttemptDependencies) {}

  /** Makes sure of a turn, and finds the addresses that may be dialled. */
  async checkDns(attempt: AttemptId): Promise<DnsVerdict> {
    const delivery = await this.admit(attempt);
    if ('next' in delivery) return delivery;

    const startedAt = Date.now();
    const answer = await this.uses.egress.resolve(delivery.url);
    if ('failure' in answer) return this.conclude(attempt, delivery, resultOf(answer.failure, startedAt));

    const { origin } = new URL(delivery.url);
    return { next: 'post', checked: { origin, addresses: answer.addresses, checkedAt: Date.now() } };
  }

  /** Asks the database last thing before connecting, which is what makes DELETE, a pause and a re-run safe. */
  async postSigned({ checked, sendTimeoutMs = Infinity, ...attempt }: PostInput): Promise<PostVerdict> {
    const { attempts, turns, egress } = this.uses;
    const timeoutMs = Math.min(sendTimeoutMs, this.uses.sendTimeoutMs);
    for (;;) {
      const startedAt = Date.now();
      const delivery = await attempts.beginSend(attempt);
      if (!isOwed(delivery)) return endWithoutSending(delivery);

      const { url, body } = delivery;
      const isStale = new URL(url).origin !== checked.origin || Date.now() - checked.checkedAt > DNS_FRESH_MS;
      if (isStale || delivery.leaseLeftMs < timeoutMs) return { next: 'resolve' };
      if (body) {
        const headers = this.headersOf(delivery, body);
        const outcome = await egress.post({ url, addresses: checked.addresses, headers, body, timeoutMs });
        return this.conclude(attempt, delivery, resultOf(outcome, startedAt));
      }
      if (!delivery.isOpen) {
        await turns.stepBack(attempt.deliveryId);
        return { next: 'wait' };
      }
      await setTimeout(Math.ceil(delivery.sendInMs));
    }
  }

  /** Brings the journal entry up to date with an attempt, or with a cancellation. */
  async writeJournal({ result, retry, ...attempt }: JournalInput): Promise<JournalState> {
    if (result !== 'cancelled') return this.finish(attempt, result, retry);

    // A run that is cancelled on its way through a second time may already have sent.
    const recorded = (await this.uses.attempts.read(attempt))?.recorded;
    if (recorded) await this.finish(attempt, recorded, retry);
    return this.uses.attempts.cancel(attempt.deliveryId);
  }

  /** The turn must be long enough for a whole attempt. A retry asks the gate for one here. */
  private async admit(attempt: AttemptId): Promise<DeliveryState | AttemptEnd | { next: 'wait' }> {
    const { attempts, turns, sendTimeoutMs } = this.uses;
    const delivery = await attempts.read(attempt);
    if (!isOwed(delivery)) return endWithoutSending(delivery);
    if (delivery.leaseLeftMs >= DNS_TIMEOUT_MS + sendTimeoutMs) return delivery;

    const turn = await turns.take(attempt.deliveryId);
    if (!turn) return endWithoutSending(await attempts.read(attempt));
    return turn === 'granted' ? delivery : { next: 'wait' };
  }

  private headersOf(delivery: SendState, body: Buffer): Record<string, string> {
    const { eventId, receiverId, sealedSecret, previousSealedSecret, sealedHeaders } = delivery;
    const open = (sealed: string): string => this.uses.keyring.open(sealed, receiverId);
    return {
      ...(sealedHeaders && (JSON.parse(open(sealedHeaders)) as Record<string, string>)),
      ...requestHeaders(
        eventId,
        body,
        open(sealedSecret),
        previousSealedSecret ? open(previousSealedSecret) : undefined,
      ),
    };
  }

  /** Never throws, as that would make the attempt again. A result that is not recorded here is, by `writeJournal`. */
  private async conclude(
    attempt: AttemptId,
    delivery: DeliveryState,
    result: AttemptResult,
  ): Promise<AttemptEnd> {
    const { attempts, attemptLog } = this.uses;
    try {
      attemptLog.made(attempt, delivery, result);
      return { next: 'journal', result: await attempts.record(attempt, result) };
    } catch (error) {
      attemptLog.ownFault(attempt, error);
      return { next: 'journal', result };
    }
  }

  private async finish(
    attempt: AttemptId,
    result: AttemptResult,
    retry: RetrySettings,
  ): Promise<JournalState> {
    const { attempts } = this.uses;
    const { retryAfterMs } = result.recorded ? result : await attempts.record(attempt, result);
    return attempts.finish(attempt, backoffAfter(attempt.number, retry, retryAfterMs));
  }
}
