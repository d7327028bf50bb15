/** Helpers for testing your own receiver. */
import { randomUUID } from 'node:crypto';
import type { WebhookEvent } from './event.js';
import { requestHeaders } from './request-headers.js';

export type SampleOverrides = Partial<Omit<WebhookEvent, 'data'>> & { data?: Partial<WebhookEvent['data']> };

const STATUSES = ['succeeded', 'failed', 'no_signal'] as const;

/** A sample event of a new run. Give `type` or `status`, and the other one and `error` are set to match. */
export function sampleEvent({ data = {}, ...others }: SampleOverrides = {}): WebhookEvent {
  const status = data.status ?? STATUSES.find((each) => others.type === `agent.run.${each}`) ?? 'succeeded';
  return {
    id: randomUUID(),
    type: `agent.run.${status}`,
    created_at: `${new Date().toISOString().slice(0, 19)}+00:00`,
    data: {
      run_id: randomUUID(),
      kind: others.type === 'webhook.test' ? 'webhook_test' : 'sample',
      status,
      output: status === 'succeeded' ? 'This is a sample.' : null,
      output_truncated: false,
      error: status === 'failed' ? 'agent_failed' : null,
      cost: '0.0100',
      ...data,
    },
    ...others,
  };
}

/** The request that the service would send for this event now. */
export function signWebhook({ secret, event }: { secret: string | undefined; event: { id: string } }): {
  headers: Record<string, string>;
  body: string;
} {
  if (!secret?.trim()) throw new TypeError("Pass the receiver's secret, which begins with whsec_.");
  const body = JSON.stringify(event);
  return { headers: requestHeaders(event.id, Buffer.from(body), secret.trim()), body };
}
