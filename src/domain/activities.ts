/**
 * What passes between workflows and activities, and so stays in Temporal's history: ids, checked addresses and
 * outcome codes. Running workflows hold these shapes, so a field may be added but never changed.
 */
import type { DeliveryStatus } from './delivery.js';
import type { TimedOutcome } from './outcome.js';
import type { Acceptance } from './report.js';
import type { RetrySettings } from './retry-policy.js';

export const YOUR_TURN_SIGNAL = 'yourTurn';

export interface DeliverWebhookInput {
  deliveryId: string;
  /** 1, unless this workflow replaces a lost one. */
  firstAttempt: number;
  retry: RetrySettings;
  sendTimeoutMs: number;
}

export interface AttemptId {
  deliveryId: string;
  number: number;
}

export interface AttemptResult extends TimedOutcome {
  /** Whether the database already holds this result. */
  recorded: boolean;
  /** Where it went. Histories of 0.2.0 and earlier lack it. */
  host?: string;
}

export interface CheckedAddresses {
  /** The scheme, host and port that the addresses were checked for. */
  origin: string;
  addresses: string[];
  /** Unix milliseconds. */
  checkedAt: number;
  /** How far apart the receiver's sends had to be at that time, if they were spaced. */
  spacingMs?: number;
}

/** An attempt ends with a result to journal, or with nothing to do because the delivery is over. */
export type AttemptEnd =
  { next: 'journal'; result: AttemptResult } | { next: 'stop'; status: DeliveryStatus };
export type DnsVerdict = AttemptEnd | { next: 'wait' } | { next: 'post'; checked: CheckedAddresses };
export type PostVerdict = AttemptEnd | { next: 'wait' } | { next: 'resolve' };

export interface PostInput extends AttemptId {
  checked: CheckedAddresses;
  /** The workflow's own, by which its activities time out. Workflows of 0.1.0 do not pass it. */
  sendTimeoutMs?: number;
}

export interface JournalInput extends AttemptId {
  result: AttemptResult | 'cancelled';
  retry: RetrySettings;
}

export interface JournalState {
  status: DeliveryStatus;
  /** What is left of the backoff before the next attempt; 0 unless pending. */
  pauseMs: number;
}

/** Each is safe to repeat: a local activity runs again whenever its workflow task does. */
export interface DeliveryActivities {
  checkDns: (attempt: AttemptId) => Promise<DnsVerdict>;
  postSigned: (input: PostInput) => Promise<PostVerdict>;
  writeJournal: (input: JournalInput) => Promise<JournalState>;
}

export interface ReportRefusal {
  refused: 'invalid_report' | 'status_conflict' | 'account_erased';
  detail: string;
}

export interface ReportInput {
  /** The report as it was sent. Absent if that was not as JSON. */
  json?: string;
  reportedBy: string;
  workflowId: string;
}

export interface ReportActivities {
  /** Repeated with the same `reportedBy`, it gives its first answer again. */
  acceptReport: (input: ReportInput) => Promise<Acceptance | ReportRefusal>;
}

/** One run of a `RunCompletion` workflow. An event of 0.2.0 or earlier kept only the run's id. */
export interface ReportWorkflow {
  runId: string;
  workflowId: string | null;
}
