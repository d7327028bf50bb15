import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Api, bodyOf } from '../support/api.js';
import { Stack } from '../support/stack.js';
import { eventually } from '../support/wait.js';

const EVENTS = 10;
let stack: Stack;

beforeEach(async () => {
  stack = await new Stack().prepareMigrated({ OLESA_RETRY_INITIAL_MS: '50' });
});
afterEach(() => stack.stop());

test.each([
  { roles: ['worker', 'api'], readiness: 503 },
  { roles: ['all'], readiness: 200 },
])(
  'with roles $roles, an outage of our resolver costs no attempt and no health',
  async ({ roles, readiness }) => {
    const [sender] = await Promise.all(roles.map((role) => stack.serve(role)));
    const operator = new Api(() => sender!.url, { Authorization: `Bearer ${stack.operatorToken}` });
    const { account, hook } = await stack.customer();
    const receiver = () => bodyOf(200, account.api.get(hook.path));
    const before = await receiver();

    stack.dns.goDown('servfail');
    await account.reportMany(EVENTS);
    await eventually(async () =>
      expect(await operator.get('/readyz')).toMatchObject({ status: readiness, body: { resolver: 'down' } }),
    );
    expect((await operator.get('/metrics')).body).toContain('olesa_dependency_up{dependency="resolver"} 0');
    expect(await hook.journal()).toMatchObject(Array(EVENTS).fill({ status: 'pending', attempts: 0 }));
    expect(await receiver()).toEqual(before);

    stack.dns.comeBack();
    expect(await hook.holds(EVENTS, 'status=succeeded')).toMatchObject(Array(EVENTS).fill({ attempts: 1 }));
    expect(hook.server.requests).toHaveLength(EVENTS);
    await eventually(async () =>
      expect(await operator.get('/readyz')).toMatchObject({ status: 200, body: { resolver: 'up' } }),
    );
  },
);
