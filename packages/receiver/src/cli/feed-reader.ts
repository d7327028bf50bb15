import { setTimeout } from 'node:timers/promises';
import type { WebhookEvent } from '../index.js';
import { certificateAdvice } from './post.js';

const WAIT_SECONDS = 25;
const REQUEST_TIMEOUT_MS = (WAIT_SECONDS + 10) * 1_000;
const TRY_AGAIN_MS = 1_000;

export interface FeedSource {
  /** The service's address, with any path prefix. */
  service: string;
  apiKey: string;
  after: string;
  types?: string;
  /** Called once for each spell without the service. */
  onTrouble: (why: string) => void;
}

export interface FeedPage {
  data: WebhookEvent[];
  next_cursor: string;
}

class Refusal extends Error {}

function reasonOf(error: unknown): string {
  const { message, cause } = error as Error;
  return cause instanceof Error ? (certificateAdvice(cause) ?? (cause.message || message)) : message;
}

async function readPage(
  { service, apiKey, types = '' }: FeedSource,
  after: string,
  wait: number,
): Promise<FeedPage> {
  const query = new URLSearchParams({ after, types, tests: 'true', wait: String(wait) });
  const reply = await fetch(`${service.replace(/\/+$/, '')}/v1/events?${query.toString()}`, {
    headers: { Authorization: `Bearer ${apiKey}` },
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    redirect: 'manual',
  });
  if (reply.status === 429 || reply.status >= 500) throw new Error(`it answered ${reply.status}`);
  if (!reply.headers.get('content-type')?.includes('json')) {
    throw new Refusal(
      `${service} answered ${reply.status}, and not as olesa-webhooks does. Check --service.`,
    );
  }
  const body = (await reply.json()) as FeedPage & { detail: string };
  if (!reply.ok) throw new Refusal(`The service answered ${reply.status}: ${body.detail}`);
  return body;
}

/** Yields the feed's pages for ever. The first does not wait, so that `now` becomes a cursor before anything is missed. */
export async function* followFeed(source: FeedSource): AsyncGenerator<FeedPage, never> {
  let [after, wait, isInTrouble] = [source.after, 0, false];
  for (;;) {
    const page = await readPage(source, after, wait).catch((error: unknown) => {
      if (error instanceof Refusal) throw error;
      if (!isInTrouble) source.onTrouble(reasonOf(error));
    });
    isInTrouble = !page;
    if (page) {
      yield page;
      [after, wait] = [page.next_cursor, WAIT_SECONDS];
    } else {
      await setTimeout(TRY_AGAIN_MS);
    }
  }
}
