import type { DetailReply, EntryReply } from '../../src/api/deliveries/deliveries.schemas.js';
import type { StatsReply } from '../../src/api/deliveries/stats.controller.js';
import type { PageReply } from '../../src/api/http/schemas.js';
import type {
  ConnectedReply,
  ReceiverReply,
  RotatedReply,
} from '../../src/api/receivers/receivers.schemas.js';
import type { FieldError, ProblemCode } from '../../src/domain/problem.js';
import { isLink, session, signOut } from './session.js';

export type { DetailReply as Detail, EntryReply as Entry, ReceiverReply as Receiver, StatsReply as Stats };

export class ApiError extends Error {
  constructor(
    readonly code: ProblemCode | 'offline',
    readonly errors: FieldError[] = [],
  ) {
    super(code);
  }
}

async function call<T>(method: string, path: string, body?: object): Promise<T> {
  const { token = '' } = session.value;
  let reply: Response;
  let json: unknown;
  try {
    reply = await fetch(`../v1/webhooks${path}`, {
      method,
      headers: { Authorization: `Bearer ${encodeURIComponent(token)}`, 'Content-Type': 'application/json' },
      body: JSON.stringify(body),
    });
    json = reply.status === 204 ? undefined : await reply.json();
  } catch {
    throw new ApiError('offline');
  }
  if (reply.ok) return json as T;

  const { code, errors } = json as { code: ProblemCode; errors?: FieldError[] };
  if (session.value.token === token) {
    // The second is what the platform's own token gets.
    if (code === 'unauthorized' || code === 'account_required')
      signOut(isLink(token) ? 'expired' : 'unknownKey');
    if (code === 'forbidden') signOut('noScope');
  }
  throw new ApiError(code, errors);
}

const at = (...parts: string[]): string => parts.map((part) => `/${encodeURIComponent(part)}`).join('');

export type ReceiverFields = Pick<ReceiverReply, 'url' | 'description' | 'event_types'>;

/** The public API, and nothing else. */
export const api = {
  /** All the active ones, then the 200 newest disabled ones. */
  async receivers(): Promise<ReceiverReply[]> {
    const list = (status: string): Promise<PageReply<ReceiverReply>> =>
      call('GET', `?status=${status}&limit=200`);
    return (await Promise.all([list('active'), list('disabled')])).flatMap((page) => page.data);
  },
  receiver: (id: string) => call<ReceiverReply>('GET', at(id)),
  stats: (id: string) => call<StatsReply>('GET', at(id, 'stats')),
  connect: (fields: ReceiverFields) => call<ConnectedReply>('POST', '', fields),
  update: (id: string, fields: Partial<ReceiverFields>) => call<ReceiverReply>('PATCH', at(id), fields),
  disable: (id: string) => call<undefined>('DELETE', at(id)),
  rotate: (id: string, grace_seconds: number) =>
    call<RotatedReply>('POST', at(id, 'rotate-secret'), { grace_seconds }),
  test: (id: string) => call<EntryReply>('POST', at(id, 'test')),
  recover: (id: string, range: { since?: Date; until?: Date; from_receiver_id: string }) =>
    call<{ deliveries: number }>('POST', at(id, 'recover'), range),
  journal: (id: string, query: Record<string, string>) =>
    call<PageReply<EntryReply>>('GET', `${at(id, 'deliveries')}?${new URLSearchParams(query).toString()}`),
  delivery: (id: string, deliveryId: string) => call<DetailReply>('GET', at(id, 'deliveries', deliveryId)),
  redeliver: (id: string, deliveryId: string) =>
    call<EntryReply>('POST', at(id, 'deliveries', deliveryId, 'redeliver')),
};
