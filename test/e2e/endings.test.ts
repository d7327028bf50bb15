import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { type Api, bodyOf } from '../support/api.js';
import { answering, Stack } from '../support/stack.js';
import { Temporal } from '../support/temporal.js';
import { eventually } from '../support/wait.js';

const [stack, temporal] = [new Stack(), new Temporal()];

beforeAll(() => stack.start());
afterAll(() => Promise.all([stack.stop(), temporal.close()]));

async function linkTo(accountId: string): Promise<Api> {
  const { url } = await bodyOf(
    201,
    stack.platform.post(`/v1/platform/accounts/${accountId}/portal-sessions`),
  );
  return stack.as(url.split('#token=')[1]);
}

test("ending an account's links ends all of them, and no other account's", async () => {
  const [first, second, others] = await Promise.all(['acme', 'acme', 'other'].map(linkTo));
  await bodyOf(204, stack.platform.delete('/v1/platform/accounts/acme/portal-sessions'));
  const statuses = [first!, second!, others!, await linkTo('acme')].map(
    async (link) => (await link.get('/v1/me')).status,
  );
  expect(await Promise.all(statuses)).toEqual([401, 401, 200, 200]);
});

test.each(['key', 'link'])('a feed request that waits gets no event once its %s has ended', async (kind) => {
  const account = await stack.account();
  const path = `/v1/platform/accounts/${account.id}`;
  const reader = kind === 'key' ? account.api : await linkTo(account.id);
  // The one that is refused shows that the other twenty are waiting.
  const waiting = Array.from({ length: 21 }, () => reader.get('/v1/events?wait=20'));
  expect((await Promise.race(waiting)).status).toBe(429);

  const [key] = (await bodyOf(200, stack.platform.get(`${path}/api-keys`))).data;
  await bodyOf(
    204,
    stack.platform.delete(kind === 'key' ? `${path}/api-keys/${key.id}` : `${path}/portal-sessions`),
  );
  await account.report();
  expect((await Promise.all(waiting)).filter(({ status }) => status === 401)).toHaveLength(20);
});

test('what an operator cancelled is sent again only by its customer', async () => {
  const since = new Date().toISOString();
  const { account, hook } = await stack.customer(answering(500));
  const event = await account.report();
  await hook.entry({ attempts: 1 });
  await eventually(async () => {
    await temporal
      .delivery(event, hook)
      .cancel()
      .catch(() => undefined);
    expect(await hook.journal()).toMatchObject([{ status: 'cancelled' }]);
  });

  hook.server.respond = answering(204);
  const everyone = stack.platform.post('/v1/platform/recover', { since, account_id: account.id });
  expect(await bodyOf(202, everyone)).toEqual({ deliveries: 0, receivers: 0 });
  expect(await bodyOf(202, account.api.post(`${hook.path}/recover`))).toEqual({ deliveries: 1 });
  await hook.entry({ status: 'succeeded' });
});
