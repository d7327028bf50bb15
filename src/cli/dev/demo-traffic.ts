/** `dev --demo`: a few customers, whose runs go through the real service to a server on loopback. */
import { randomInt, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { type DemoApi, DEMO_ACCOUNT } from './demo-api.js';

/** The demo stops reporting runs after about six hours. */
const MOST_RUNS = 20_000;
const KINDS = ['research', 'report', 'code_review', 'translation'];

const RECEIVERS = [
  { account: DEMO_ACCOUNT, name: 'crm', description: 'CRM: attaches results to deals', status: 502 },
  { account: DEMO_ACCOUNT, name: 'warehouse', description: 'Data warehouse', status: 204, isPaused: true },
  { account: DEMO_ACCOUNT, name: 'chat', description: 'Team chat', status: 204 },
  { account: 'demo-shop', name: 'orders', description: 'Order desk', status: 204 },
  { account: 'demo-bank', name: 'reports', description: 'Monthly reports', status: 204 },
];

const anyOf = <T>(choices: T[]): T => choices[randomInt(choices.length)] as T;

/** One request in thirty fails even at a healthy receiver. Returns the port. */
async function listen(): Promise<number> {
  const server = createServer((request, response) => {
    const { status = 404 } = RECEIVERS.find(({ name }) => request.headers.host?.startsWith(`${name}.`)) ?? {};
    request.resume().once('end', () => response.writeHead(randomInt(30) === 0 ? 500 : status).end());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return (server.address() as AddressInfo).port;
}

/** Receivers from an earlier start are updated to use the new port. */
async function connectAll(api: DemoApi, port: number): Promise<void> {
  for (const { account, name, description, isPaused } of RECEIVERS) {
    const [customer, url] = [api.as(account), `http://${name}.${account}.localhost:${port}/hooks/olesa`];
    const { data } = await customer.ask<{ data: { id: string; description: string }[] }>(
      'GET',
      '/v1/webhooks',
    );
    const known = data.find((receiver) => receiver.description === description);
    const { id } = known
      ? await customer.ask<{ id: string }>('PATCH', `/v1/webhooks/${known.id}`, { url })
      : await customer.ask<{ id: string }>('POST', '/v1/webhooks', { url, description, auto_recover: true });
    if (isPaused) await customer.ask('POST', `/v1/webhooks/${id}/pause`);
  }
}

async function keepReporting(api: DemoApi): Promise<void> {
  for (let n = 0; n < MOST_RUNS; n++) {
    const status = randomInt(10) === 0 ? 'failed' : 'succeeded';
    const run = {
      kind: anyOf(KINDS),
      status,
      output: status === 'failed' ? null : 'Done.',
      cost: `0.${randomInt(100, 999)}`,
    };
    // A refused report only means one run fewer in the demo.
    await api
      .call('POST', '/v1/platform/runs', {
        account_id: anyOf(RECEIVERS).account,
        run_id: randomUUID(),
        ...run,
      })
      .catch(() => undefined);
    await setTimeout(randomInt(2_000));
  }
}

export async function startDemoTraffic(api: DemoApi): Promise<void> {
  await connectAll(api, await listen());
  void keepReporting(api);
}
