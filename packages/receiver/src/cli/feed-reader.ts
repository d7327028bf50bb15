import { setTimeout } from 'node:timers/promises';
import { certificateAdvice, type RawEvent } from './post.js';

const WAIT_SECONDS = 25;
const REQUEST_TIMEOUT_MS = (WAIT_SECONDS + 10) * 1_000;
const TRY_AGAIN_MS = 1_000;

export interface FeedSource {
  /** The service's address, with any path prefix. */
  service: string;
  apiKey: string;
  after: string;
  types?: string;
  /** Called once for each outage. */
  onTrouble: (why: string) => void;
}

export interface FeedPage {
  events: AsyncIterable<RawEvent>;
  next_cursor: string;
}

/** An error reply that a retry would not change. */
class Refusal extends Error {
  constructor(
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

function reasonOf(error: unknown): string {
  const { message, cause } = error as Error;
  return cause instanceof Error ? (certificateAdvice(cause) ?? (cause.message || message)) : message;
}

/** Returns the body of a 2xx reply, or else how long the rate limit asks us to wait. */
async function getOnce({ service, apiKey }: FeedSource, path: string): Promise<Buffer | { waitMs: number }> {
  const reply = await fetch(`${service.replace(/\/+$/, '')}${path}`, {
    headers: { Authorization: `Bearer ${apiKey}` },
    signal: AbortSignal.timeout(REQUEST_TIMEOUT_MS),
    redirect: 'manual',
  });
  const { status, headers } = reply;
  const body = Buffer.from(await reply.arrayBuffer());
  if (status === 429) return { waitMs: Number(headers.get('retry-after')) * 1_000 || TRY_AGAIN_MS };
  if (status === 408 || status >= 500) throw new Error(`it answered ${status}`);
  if (!headers.get('content-type')?.includes('json'))
    throw new Refusal(`${service} answered ${status}, and not as olesa-webhooks does. Check --service.`);
  if (reply.ok) return body;
  const { detail } = JSON.parse(body.toString()) as { detail: string };
  throw new Refusal(`The service answered ${status}: ${detail}`, status);
}

/** Retries until the service answers or refuses. */
async function get(source: FeedSource, path: string): Promise<Buffer> {
  let isInTrouble = false;
  for (;;) {
    const answer = await getOnce(source, path).catch((error: unknown) => {
      if (error instanceof Refusal) throw error;
      if (!isInTrouble) source.onTrouble(reasonOf(error));
      isInTrouble = true;
      return { waitMs: TRY_AGAIN_MS };
    });
    if (Buffer.isBuffer(answer)) return answer;
    await setTimeout(answer.waitMs);
  }
}

/**
 * Fetches each event's exact bytes, because parsing a page rounds long numbers and reorders keys that look like
 * numbers. Skips an event that was erased or has expired since the page was read.
 */
async function* readEvents(source: FeedSource, listed: { id: string }[]): AsyncGenerator<RawEvent> {
  for (const { id } of listed) {
    const body = await get(source, `/v1/events/${id}`).catch((error: unknown) => {
      if (!(error instanceof Refusal && (error.status === 404 || error.status === 410))) throw error;
    });
    if (body) yield { id, body };
  }
}

/**
 * Yields the feed's pages for ever. The first request does not wait, so that `now` becomes a cursor before any event is
 * missed.
 */
export async function* followFeed(source: FeedSource): AsyncGenerator<FeedPage, never> {
  let [after, wait] = [source.after, 0];
  for (;;) {
    const query = new URLSearchParams({
      after,
      types: source.types ?? '',
      tests: 'true',
      wait: String(wait),
    });
    const page = await get(source, `/v1/events?${query.toString()}`);
    const { data, next_cursor } = JSON.parse(page.toString()) as {
      data: { id: string }[];
      next_cursor: string;
    };
    yield { events: readEvents(source, data), next_cursor };
    [after, wait] = [next_cursor, WAIT_SECONDS];
  }
}
