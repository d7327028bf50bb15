import type { MeReply } from '../../src/api/accounts/me.controller.js';
import type { AuditReply } from '../../src/api/audit/audit.controller.js';
import type { DetailReply, EntryReply, RecoverRequest } from '../../src/api/deliveries/deliveries.schemas.js';
import type { RecoveredReply } from '../../src/api/deliveries/recovery.controller.js';
import type { StatsReply } from '../../src/api/deliveries/stats.controller.js';
import type { PageReply } from '../../src/api/http/schemas.js';
import type { PreviewReply } from '../../src/api/receivers/preview.controller.js';
import type {
  ConnectedReply,
  ConnectRequest,
  ReceiverReply,
  RotatedReply,
  Rotation,
} from '../../src/api/receivers/receivers.schemas.js';
import type { EventTypeInfo } from '../../src/domain/declared-event.js';
import type { JsonText } from '../../src/domain/json-text.js';
import type { Pem } from './certificate.js';
import { exactJson, readExactly } from './json.js';
import { send, type Terms } from './send.js';

export type { DetailReply as Detail, EntryReply as Entry, ReceiverReply as Receiver, StatsReply as Stats };
export type { AuditReply as AuditEntry, EventTypeInfo as EventType, PreviewReply as Preview, RecoverRequest };
/** The service parses a certificate into another shape than the request's. */
export type ReceiverFields = Partial<
  Omit<ConnectRequest, 'client_certificate'> & { client_certificate: Pem | null }
>;

const call = async <T>(...request: Parameters<typeof send>): Promise<T> =>
  JSON.parse(await send(...request)) as T;

/** Like `call`, for a reply that holds someone's own JSON. */
const callExactly = async <T>(...request: Parameters<typeof send>): Promise<T> =>
  readExactly(exactJson(await send(...request))) as T;

async function listExactly<T>(path: string): Promise<T[]> {
  const items = exactJson(await send('GET', path)).members?.get('data')?.items ?? [];
  return items.map(readExactly) as T[];
}

const at = (...parts: string[]): string => ['webhooks', ...parts].map(encodeURIComponent).join('/');

const list = <T>(path: string, query: Record<string, string>): Promise<PageReply<T>> =>
  call('GET', `${path}?${new URLSearchParams(query).toString()}`);

/** The page uses only the public API. */
export const api = {
  me: () => call<MeReply>('GET', 'me'),
  eventTypes: () => listExactly<EventTypeInfo>('event-types'),
  egressIps: () => call<{ data: string[] }>('GET', 'egress-ips'),
  /** All active receivers, then the 200 newest disabled receivers. */
  async receivers(): Promise<ReceiverReply[]> {
    const pages = ['active', 'disabled'].map((status) =>
      listExactly<ReceiverReply>(`${at()}?status=${status}&limit=200`),
    );
    return (await Promise.all(pages)).flat();
  },
  receiver: (id: string) => callExactly<ReceiverReply>('GET', at(id)),
  stats: (id: string) => call<StatsReply>('GET', at(id, 'stats')),
  connect: (fields: ReceiverFields, key: string) =>
    callExactly<ConnectedReply>('POST', at(), fields, { key }),
  preview: (fields: JsonText) => callExactly<PreviewReply>('POST', at('preview'), fields, { changes: false }),
  update: (id: string, fields: ReceiverFields, version: number) => send('PATCH', at(id), fields, { version }),
  disable: (id: string) => send('DELETE', at(id)),
  pause: (id: string, until?: Date) => send('POST', at(id, 'pause'), { until }),
  resume: (id: string) => send('POST', at(id, 'resume')),
  rotate: (id: string, rotation: Partial<Rotation>, terms: Terms) =>
    call<RotatedReply>('POST', at(id, 'rotate-secret'), rotation, terms),
  test: (id: string, event_type: string, key: string) =>
    call<EntryReply>('POST', at(id, 'test'), { event_type }, { key }),
  recover: (id: string, request: RecoverRequest, key?: string) =>
    call<RecoveredReply>('POST', at(id, 'recover'), request, { key, changes: !request.dry_run }),
  journal: (id: string, query: Record<string, string>) => list<EntryReply>(at(id, 'deliveries'), query),
  delivery: (id: string, deliveryId: string) => call<DetailReply>('GET', at(id, 'deliveries', deliveryId)),
  redeliver: (id: string, deliveryId: string, key: string) =>
    call<EntryReply>('POST', at(id, 'deliveries', deliveryId, 'redeliver'), undefined, { key }),
  /** As text, exactly as it was sent. */
  eventBody: (eventId: string) => send('GET', `events/${encodeURIComponent(eventId)}`),
  auditLog: (receiver_id: string, cursor: string) =>
    list<AuditReply>('audit-log', { receiver_id, cursor, limit: '20' }),
};
