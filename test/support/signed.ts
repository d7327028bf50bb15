import { createHmac, randomUUID } from 'node:crypto';

export const SECRET = 'whsec_c2l4dGVlbiBieXRlcyBhbmQgc2l4dGVlbiBtb3JlLi4=';

export function sampleEvent(output = 'Готово: "да" <b>\n') {
  const data = {
    run_id: randomUUID(),
    kind: 'research',
    status: 'succeeded',
    output,
    output_truncated: false,
    error: null,
    cost: '0.10',
  };
  return { id: randomUUID(), type: 'agent.run.succeeded', created_at: '2026-09-22T09:00:00+00:00', data };
}

export function nowInSeconds(): number {
  return Math.floor(Date.now() / 1000);
}

interface Parts {
  secret?: string | Buffer;
  timestamp?: number | string;
  event?: ReturnType<typeof sampleEvent>;
}

/** A request signed by hand, for what the service would never send. */
export function signed({ secret = SECRET, timestamp = nowInSeconds(), event = sampleEvent() }: Parts = {}) {
  const body = JSON.stringify(event);
  const headers: Record<string, string> = {
    'X-Olesa-Event-Id': event.id,
    'X-Olesa-Timestamp': String(timestamp),
    'X-Olesa-Signature': `v1=${createHmac('sha256', secret).update(`${timestamp}.${body}`).digest('hex')}`,
  };
  return { event, body, headers };
}

export async function post(
  url: string,
  { headers, body }: { headers: Record<string, string>; body: string },
): Promise<number> {
  return (
    await fetch(url, { method: 'POST', headers: { 'Content-Type': 'application/json', ...headers }, body })
  ).status;
}
