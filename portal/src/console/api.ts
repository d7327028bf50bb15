import { signal } from '@preact/signals';
import type { PlatformAuditReply } from '../../../src/api/audit/audit.controller.js';
import type { RecoveredAllReply } from '../../../src/api/deliveries/platform-recovery.controller.js';
import type { ReadinessReply } from '../../../src/api/health/readiness.js';
import type { HoldDetail, HoldReply } from '../../../src/api/holds/holds.controller.js';
import type { PageReply } from '../../../src/api/http/schemas.js';
import type { FailingReply, ReceiverSummary } from '../../../src/api/operations/overview.controller.js';
import type { FoundReply } from '../../../src/api/operations/search.controller.js';
import type { HoursReply, StatusReply, TokenReply } from '../../../src/api/operations/status.controller.js';
import type { FateReply, TraceReply } from '../../../src/api/operations/traces.schemas.js';
import { ApiError, request } from '../http.js';
import { remembered } from '../storage.js';
import { actorNameHeader } from './actor-name.js';

export type {
  FateReply as Fate,
  FoundReply as Found,
  HoldReply as Hold,
  PlatformAuditReply as AuditEntry,
  ReadinessReply as Readiness,
  ReceiverSummary as Receiver,
  RecoveredAllReply as Recovered,
  StatusReply as Status,
  TraceReply as Trace,
};

const KEY = 'olesa-console-token';
const READ_TIMEOUT_MS = 8_000;
/** A recovery for everyone may take minutes. */
const ACT_TIMEOUT_MS = 600_000;

/** The token is kept until the tab is closed. */
export const token = signal(remembered('sessionStorage', KEY));
export const wasRefused = signal(false);

export function keepToken(next: string): void {
  token.value = remembered('sessionStorage', KEY, next);
  wasRefused.value = false;
}

async function call<T>(
  method: string,
  path: string,
  fields?: object,
  {
    key,
    changes = method !== 'GET',
    timeoutMs = changes ? ACT_TIMEOUT_MS : READ_TIMEOUT_MS,
  }: { key?: string; changes?: boolean; timeoutMs?: number } = {},
): Promise<T> {
  const sent = token.peek() ?? '';
  const headers = { ...(key && { 'Idempotency-Key': key }), ...(changes && actorNameHeader()) };
  try {
    return JSON.parse(
      (await request({
        method,
        url: `v1/platform/${path}`,
        token: sent,
        fields,
        headers,
        changes,
        timeoutMs,
      })) || 'null',
    ) as T;
  } catch (error) {
    if ((error as ApiError).code === 'unauthorized' && token.peek() === sent) {
      keepToken('');
      wasRefused.value = true;
    }
    throw error;
  }
}

const list = <T>(path: string, query: Record<string, string>): Promise<PageReply<T>> =>
  call('GET', `${path}?${new URLSearchParams(query).toString()}`);

/** What a hold stops. With neither field, it stops all sending. */
export type Target = Partial<Record<'account_id' | 'host', string>>;

export const api = {
  me: () => call<TokenReply>('GET', 'me'),
  /** A process that is not ready answers 503, with a body of the same shape. */
  readiness: (): Promise<ReadinessReply> =>
    fetch('readyz', { cache: 'no-store', signal: AbortSignal.timeout(READ_TIMEOUT_MS) })
      .then((reply) => reply.json() as Promise<ReadinessReply>)
      .then((state) =>
        'postgres' in state ? state : Promise.reject(new Error('It is not from the service')),
      )
      .catch(() => Promise.reject(new ApiError('offline'))),
  status: () => call<StatusReply>('GET', 'status'),
  hours: () => call<HoursReply>('GET', 'stats'),
  holds: () => list<HoldReply>('holds', { limit: '200' }),
  receivers: (query: Record<string, string>) => list<ReceiverSummary>('receivers', query),
  runs: (query: Record<string, string>) => list<TraceReply>('runs', query),
  failing: (limit: number) => call<FailingReply>('GET', `failing-receivers?limit=${limit}`),
  search: (text: string) => call<FoundReply>('POST', 'search', { text }, { changes: false }),
  auditLog: (query: Record<string, string>) =>
    list<PlatformAuditReply>('audit-log', { ...query, limit: '20' }),
  hold: (target: Target, reason: string, key: string) =>
    call('POST', 'holds', { reason, ...target, all: !target.account_id && !target.host }, { key }),
  held: (id: string) => call<HoldDetail>('GET', `holds/${encodeURIComponent(id)}`),
  lift: (id: string) => call('DELETE', `holds/${encodeURIComponent(id)}`),
  recover: (period: { since?: Date; until: Date }, dry_run: boolean) =>
    call<RecoveredAllReply>(
      'POST',
      'recover',
      { ...period, dry_run },
      { changes: !dry_run, timeoutMs: ACT_TIMEOUT_MS },
    ),
};
