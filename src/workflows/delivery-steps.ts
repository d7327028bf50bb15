import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineSignal,
  setHandler,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type AttemptId,
  type AttemptResult,
  type CheckedAddresses,
  type DeliverWebhookInput,
  type DeliveryActivities,
  type DnsVerdict,
  type JournalInput,
  type JournalState,
  type PostVerdict,
  YOUR_TURN_SIGNAL,
} from '../domain/activities.js';
import { activityTimeoutMs } from '../domain/deadlines.js';
import { local } from './local-activities.js';

function describe(result: JournalInput['result']): string {
  if (result === 'cancelled') return result;
  if (!result.error) return `HTTP ${result.httpStatus ?? ''}`;
  return `${result.error}${result.httpStatus ? ` ${result.httpStatus}` : ''} (${result.hint ?? ''})`;
}

/** The steps of the one attempt that this run of the workflow makes. */
export class DeliverySteps {
  private readonly attempt: AttemptId;
  private readonly title: string;
  private hasTurn = false;

  constructor(private readonly input: DeliverWebhookInput) {
    this.attempt = { deliveryId: input.deliveryId, number: input.firstAttempt + workflowInfo().attempt - 1 };
    this.title = `Attempt ${this.attempt.number} of ${input.retry.maxAttempts}`;
    setHandler(defineSignal(YOUR_TURN_SIGNAL), () => void (this.hasTurn = true));
  }

  checkDns(): Promise<DnsVerdict> {
    return this.activities('Check DNS').checkDns(this.attempt);
  }

  /** The dispatcher signals when the delivery reaches the head of the queue. */
  async waitForTurn(): Promise<void> {
    await condition(() => this.hasTurn);
    this.hasTurn = false;
  }

  postSigned(checked: CheckedAddresses): Promise<PostVerdict> {
    return CancellationScope.nonCancellable(() =>
      this.activities(`POST to ${checked.origin}`).postSigned({
        ...this.attempt,
        checked,
        sendTimeoutMs: this.input.sendTimeoutMs,
      }),
    );
  }

  writeJournal(result: JournalInput['result']): Promise<JournalState> {
    return CancellationScope.nonCancellable(() =>
      this.activities(`Journal: ${describe(result)}`).writeJournal({
        ...this.attempt,
        result,
        retry: this.input.retry,
      }),
    );
  }

  /** Ends the run. While the delivery is pending, the workflow's retry policy starts the next one. */
  failure(result: AttemptResult, { status, pauseMs }: JournalState): ApplicationFailure {
    const again = status === 'pending';
    const next = again ? `Next at ${new Date(Date.now() + pauseMs).toISOString()}.` : 'No attempts are left.';
    return ApplicationFailure.create({
      message: `${this.title} failed: ${describe(result)}. ${next}`,
      type: result.error ?? undefined,
      category: 'BENIGN',
      nonRetryable: !again,
      nextRetryDelay: again ? Math.max(pauseMs, 1) : undefined,
    });
  }

  private activities(summary: string): DeliveryActivities {
    return local<DeliveryActivities>(summary, activityTimeoutMs(this.input.sendTimeoutMs));
  }
}
