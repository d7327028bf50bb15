import { setTimeout } from 'node:timers/promises';
import { requestHeaders } from '../request-headers.js';
import { newSecret } from '../signing.js';
import type { WebhookEvent } from '../index.js';
import { UsageError } from './user-error.js';
import { followFeed, reasonOf } from './feed-reader.js';

const SEND_TIMEOUT_MS = 15_000;
const TRY_AGAIN_MS = 1_000;

export interface Following {
  service: string;
  apiKey: string | undefined;
  after?: string;
  types?: string;
  forwardTo?: string;
  /** To sign with. Without one, one is made up and printed. */
  secret: string | undefined;
  print: (event: WebhookEvent) => void;
}

/** POSTs an event as the service would. While nothing answers it keeps trying, so that a restart leaves no gap. */
async function forward(event: WebhookEvent, url: string, secret: string): Promise<void> {
  // The service wrote the body with the same serialiser, so these are its bytes.
  const body = Buffer.from(JSON.stringify(event));
  for (let tries = 0; ; tries++) {
    const headers = requestHeaders(event.id, body, secret);
    try {
      const signal = AbortSignal.timeout(SEND_TIMEOUT_MS);
      const reply = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal });
      await reply.body?.cancel();
      console.error(`Forwarded ${event.id}, and got ${reply.status}.`);
      return;
    } catch (error) {
      if (tries === 0)
        console.error(`Cannot forward ${event.id}: ${reasonOf(error)}. Trying until it is taken.`);
      await setTimeout(TRY_AGAIN_MS);
    }
  }
}

/** Prints a deployed service's events as they come, and forwards them. It ends only if the service refuses. */
export async function follow({
  service,
  apiKey,
  after = 'now',
  types,
  forwardTo,
  print,
  ...given
}: Following): Promise<void> {
  if (!apiKey || /[^!-~]/.test(apiKey))
    throw new UsageError('Put an API key of the account in OLESA_API_KEY.');
  const secret = given.secret ?? newSecret();
  if (forwardTo && !given.secret) console.error(`Signing with OLESA_WEBHOOK_SECRET=${secret}`);

  const onTrouble = (why: string): void => console.error(`Cannot read ${service}: ${why}. Trying again.`);
  let shown: string | undefined;
  for await (const { data, next_cursor } of followFeed({ service, apiKey, after, types, onTrouble })) {
    for (const event of data) {
      print(event);
      if (forwardTo) await forward(event, forwardTo, secret);
    }
    if (next_cursor !== shown)
      console.error(`Following ${service}. To go on from here later: --after ${next_cursor}`);
    shown = next_cursor;
  }
}
