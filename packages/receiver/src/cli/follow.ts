import { setTimeout } from 'node:timers/promises';
import { newSecret } from '../signing.js';
import { UsageError } from './user-error.js';
import { followFeed } from './feed-reader.js';
import { post, type RawEvent } from './post.js';

const TRY_AGAIN_MS = 1_000;
const PROXY_ADVICE =
  ' To go through your proxy, use Node 22.21 or 24, and set NODE_USE_ENV_PROXY=1 and NO_PROXY=localhost,127.0.0.1.';

export interface Following {
  service: string;
  apiKey: string | undefined;
  after?: string;
  types?: string;
  forwardTo?: string;
  /** The signing secret. If it is undefined, a secret is generated and printed. */
  secret: string | undefined;
  /** Whether the environment names a proxy. Node uses that proxy only when told to. */
  hasProxy: boolean;
  print: (body: Buffer) => void;
}

/**
 * Waits while nothing listens, so that no event is lost during a restart. An event that reached the handler is not sent
 * again.
 */
async function forward(event: RawEvent, url: string, secret: string): Promise<void> {
  for (let tries = 0; ; tries++) {
    const posted = await post(event, url, secret);
    if ('status' in posted) {
      console.error(`Forwarded ${event.id}, and got ${posted.status}.`);
      return;
    }
    if ('unanswered' in posted) {
      console.error(`Forwarded ${event.id}, and it was not answered: ${posted.unanswered}.`);
      return;
    }
    if (tries === 0)
      console.error(`Cannot forward ${event.id}: ${posted.unreached}. Trying until it is taken.`);
    await setTimeout(TRY_AGAIN_MS);
  }
}

/**
 * Prints a deployed service's events as they come, and forwards them. It ends only if the service refuses a request.
 */
export async function follow({
  service,
  apiKey,
  after = 'now',
  types,
  forwardTo,
  print,
  hasProxy,
  ...given
}: Following): Promise<void> {
  if (!apiKey || /[^!-~]/.test(apiKey))
    throw new UsageError('Put an API key of the account in OLESA_API_KEY.');
  const secret = given.secret ?? newSecret();
  if (forwardTo && !given.secret) console.error(`Signing with OLESA_WEBHOOK_SECRET=${secret}`);

  const onTrouble = (why: string): void =>
    console.error(`Cannot read ${service}: ${why}. Trying again.${hasProxy ? PROXY_ADVICE : ''}`);
  let shown: string | undefined;
  for await (const { events, next_cursor } of followFeed({ service, apiKey, after, types, onTrouble })) {
    for await (const event of events) {
      print(event.body);
      if (forwardTo) await forward(event, forwardTo, secret);
    }
    if (next_cursor !== shown)
      console.error(`Following ${service}. To go on from here later: --after ${next_cursor}`);
    shown = next_cursor;
  }
}
