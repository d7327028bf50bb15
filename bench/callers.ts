import { Agent, request } from 'node:http';
import { reportFor } from '../test/support/api.js';
import type { Stack } from '../test/support/stack.js';
import { OUTPUT, until } from './lab.js';
import { timed } from './measure.js';

const CALLERS = 32;

export interface Subject {
  /** Where reports are posted. */
  url: string;
  token: string;
  customers: { accountId: string; requests: unknown[] }[];
}

export const subjectOf = (
  { service, platformToken }: Stack,
  customers: Awaited<ReturnType<Stack['customer']>>[],
): Subject => ({
  url: `${service.url}/v1/platform/runs`,
  token: platformToken,
  customers: customers.map(({ account, hook }) => ({
    accountId: account.id,
    requests: hook.server.requests,
  })),
});

/** `fetch` would take more CPU than the service needs for a report, on cores that the two share. */
function post({ url, token }: Subject, agent: Agent, accountId: string): Promise<void> {
  const headers = { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json' };
  return new Promise((resolve, reject) => {
    request(url, { method: 'POST', agent, headers }, (reply) => {
      if ((reply.statusCode ?? 500) >= 300) reject(new Error(`A report got ${String(reply.statusCode)}`));
      reply.resume().on('end', resolve);
    })
      .on('error', reject)
      .end(JSON.stringify(reportFor(accountId, OUTPUT)));
  });
}

/** Deliveries a second, counted at the receivers, while 32 callers report one run at a time to each account in turn. */
export async function rateOf(subject: Subject, count: number): Promise<number> {
  const { customers } = subject;
  for (const { requests } of customers) requests.length = 0;
  const agent = new Agent({ keepAlive: true });
  let sent = 0;
  async function call(): Promise<void> {
    while (sent < count) await post(subject, agent, customers[sent++ % customers.length]?.accountId ?? '');
  }
  const ms = await timed(async () => {
    await Promise.all(Array.from({ length: CALLERS }, call));
    await until(() => customers.reduce((sum, { requests }) => sum + requests.length, 0) >= count, 5);
  }).finally(() => agent.destroy());
  return (count / ms) * 1000;
}
