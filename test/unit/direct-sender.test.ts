import { expect, test } from '@jest/globals';
import { type DirectDependencies, DirectSender } from '../../src/dispatch/direct-sender.js';
import type { AttemptId } from '../../src/domain/activities.js';
import type { Lease } from '../../src/domain/delivery.js';

test("an account's large sends begin one after another, and keep no other send waiting", async () => {
  const begun: string[] = [];
  function checkDns({ deliveryId }: AttemptId) {
    begun.push(deliveryId);
    return Promise.resolve({ next: 'wait' });
  }
  const sender = new DirectSender({
    steps: { checkDns },
    sendTimeoutMs: 1_000,
  } as unknown as DirectDependencies);
  const send = (id: string, accountId: string, bodyBytes: number) =>
    sender.send({ id, accountId, bodyBytes } as Lease);

  for (const id of ['first', 'second', 'third']) send(id, 'a', 200_000);
  send('of another account', 'b', 200_000);
  send('small', 'a', 2_000);
  await sender.drain();
  expect(begun).toEqual(['small', 'first', 'of another account', 'second', 'third']);
});
