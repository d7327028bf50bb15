import type { Account, Hook } from '../../test/support/account.js';
import { bodyOf } from '../../test/support/api.js';
import type { Respond } from '../../test/support/receiver.js';
import { answering, type Stack } from '../../test/support/stack.js';
import { OUTPUT } from '../lab.js';

export const ROUND_TRIP_MS = 20;
const WARM_UP_SENDS = 60;

export const answeringAfter =
  (ms: number, status: number): Respond =>
  (request, response) =>
    void setTimeout(answering(status), ms, request, response).unref();

/** A customer who has had enough deliveries for the service's code to be warm and its connections open. */
export async function warmCustomer(stack: Stack): Promise<{ account: Account; hook: Hook }> {
  const { account, hook } = await stack.customer();
  await account.reportMany(WARM_UP_SENDS, OUTPUT);
  await hook.received(WARM_UP_SENDS);
  await hook.holds(0, 'status=pending');
  return { account, hook };
}

/** Holds all sending while backlogs are reported, so that they begin together and accepting them is not measured. */
export async function whileHeld<T>(stack: Stack, fill: () => Promise<T>): Promise<T> {
  const hold = stack.platform.post('/v1/platform/holds', { reason: 'bench', all: true });
  const { id } = (await bodyOf(201, hold)) as { id: string };
  const filled = await fill();
  await bodyOf(204, stack.platform.delete(`/v1/platform/holds/${id}`));
  return filled;
}
