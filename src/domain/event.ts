import { v5 as uuidV5 } from 'uuid';
import type { Report, RunStatus } from './report.js';
import { formatTime } from './time.js';

export const RUN_EVENT_TYPES = ['agent.run.succeeded', 'agent.run.failed', 'agent.run.no_signal'] as const;
export type RunEventType = (typeof RUN_EVENT_TYPES)[number];

/** The events of the platform's own account. */
export const NOTICE_TYPES = [
  'receiver.failing',
  'receiver.recovered',
  'receiver.events_undelivered',
] as const;
export type NoticeType = (typeof NOTICE_TYPES)[number];

export const SUBSCRIBABLE_TYPES = [...RUN_EVENT_TYPES, ...NOTICE_TYPES] as const;
export type SubscribableType = (typeof SUBSCRIBABLE_TYPES)[number];

export const TEST_EVENT_TYPE = 'webhook.test';
export const SAMPLE_TYPES = [...RUN_EVENT_TYPES, TEST_EVENT_TYPE] as const;
export const EVENT_TYPES = [...SAMPLE_TYPES, ...NOTICE_TYPES] as const;
export type EventType = (typeof EVENT_TYPES)[number];

const MAX_OUTPUT_CODE_POINTS = 32_000;

/** Part of the stored format: with another namespace, a repeated report would make a second event. */
const EVENT_ID_NAMESPACE = '6f1d3c0a-8b52-4e77-9c14-52a7e0b9d3f6';

/** What a receiver gets. The order of the keys is part of the promise. */
export interface EventBody {
  id: string;
  type: EventType;
  created_at: string;
  data: {
    run_id: string;
    kind: string;
    status: RunStatus;
    output: string | null;
    output_truncated: boolean;
    error: 'agent_failed' | null;
    cost: string;
  };
}

export interface RunEvent {
  id: string;
  accountId: string;
  runId: string;
  type: EventType;
  /** A notice has none. */
  kind: string | null;
  finishedAt: Date;
  /** The exact bytes of every POST. */
  body: Buffer;
  /** Kept only when the body could not hold it all. */
  wholeOutput: Buffer | null;
}

export function eventIdOf(accountId: string, runId: string): string {
  return uuidV5(`${accountId}/${runId}`, EVENT_ID_NAMESPACE);
}

/** The first `limit` code points. The work is bounded by the limit, not by the text. */
export function truncate(text: string, limit: number): string {
  if (text.length <= limit) return text;
  return Array.from(text.slice(0, 2 * limit))
    .slice(0, limit)
    .join('');
}

/** `now` is the time of a run whose report gives none. */
export function eventOf(report: Report, now: Date, type: EventType = `agent.run.${report.status}`): RunEvent {
  const { account_id: accountId, run_id: runId, kind, status, output: whole, cost } = report;
  const finishedAt = report.finished_at ?? now;
  const id = eventIdOf(accountId, runId);
  const output = whole && truncate(whole, MAX_OUTPUT_CODE_POINTS);
  const wholeOutput = whole && output !== whole ? Buffer.from(whole) : null;
  const body: EventBody = {
    id,
    type,
    created_at: formatTime(finishedAt),
    data: {
      run_id: runId,
      kind,
      status,
      output,
      output_truncated: wholeOutput !== null,
      error: status === 'failed' ? 'agent_failed' : null,
      cost,
    },
  };
  const bytes = Buffer.from(JSON.stringify(body));
  return { id, accountId, runId, type, kind, finishedAt, body: bytes, wholeOutput };
}
