/**
 * What a Node team might write instead: a job for each report, which signs and posts. It has no journal, no
 * deduplication, no fairness and no address check, and its one receiver is on loopback.
 */
import { once } from 'node:events';
import { createServer, type IncomingMessage } from 'node:http';
import { Agent, request } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { Logger, run } from 'graphile-worker';
import { newSecret, sign } from '../../packages/receiver/src/signing.js';

const { DATABASE_URL: connectionString, RECEIVER_URL = '' } = process.env;
const { port, hostname: servername } = new URL(RECEIVER_URL);
const [secret, agent] = [newSecret(), new Agent({ keepAlive: true })];

async function send(data: unknown): Promise<void> {
  const body = Buffer.from(JSON.stringify({ data }));
  const headers = { 'X-Olesa-Signature': sign(secret, Math.floor(Date.now() / 1000), body) };
  const post = request({ host: '127.0.0.1', port, servername, method: 'POST', agent, headers }).end(body);
  const [reply] = (await once(post, 'response')) as [IncomingMessage];
  if (reply.resume().statusCode !== 204) throw new Error('Refused');
}

const runner = await run({
  connectionString,
  concurrency: 32,
  maxPoolSize: 16,
  taskList: { send },
  logger: new Logger(() => () => undefined),
});

async function accept(incoming: IncomingMessage): Promise<void> {
  const body = (await json(incoming)) as { runs?: object[] };
  await Promise.all((body.runs ?? [body]).map((report) => runner.addJob('send', { ...report })));
}

const server = createServer((incoming, reply) => void accept(incoming).then(() => reply.end()));
await once(server.listen(0, '127.0.0.1'), 'listening');
console.log(`ready on http://127.0.0.1:${(server.address() as AddressInfo).port} `);
