import { afterAll, beforeAll } from '@jest/globals';
import type { Account } from '../support/account.js';
import { bodyOf } from '../support/api.js';
import { type Receiver, startReceiver } from '../support/receiver.js';
import { Stack } from '../support/stack.js';

/** A service for one file of tests, in any browser. `embedder` is an origin that may embed the page. */
export function usePageService() {
  const stack = new Stack();
  const started = {} as { embedder: Receiver };
  beforeAll(async () => {
    started.embedder = await startReceiver();
    await stack.start({
      OLESA_RETRY_INITIAL_MS: '20',
      OLESA_EGRESS_IPS: '198.51.100.7',
      OLESA_FRAME_ANCESTORS: `http://127.0.0.1:${started.embedder.port}`,
    });
  });
  afterAll(() => Promise.all([started.embedder.close(), stack.stop()]));

  async function linkFor({ id }: Account, options = {}): Promise<string> {
    return (await bodyOf(201, stack.platform.post(`/v1/platform/accounts/${id}/portal-sessions`, options)))
      .url;
  }
  return { stack, started, linkFor };
}
