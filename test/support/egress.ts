/** One `Egress` on loopback, with its own DNS server and authority. */
import { once } from 'node:events';
import type { ServerResponse } from 'node:http';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { afterEach, beforeAll, beforeEach } from '@jest/globals';
import { Egress, type EgressOptions } from '../../src/egress/egress.js';
import { createAuthority, type Authority } from './authority.js';
import { startDnsServer, type DnsServer } from './dns-server.js';
import { startReceiver, type ReceiverOptions, type Respond } from './receiver.js';

export const HOST = 'hooks.example.test';
export const FORBIDDEN = '127.0.0.2';
export const BODY = Buffer.from('{"output":"Отчёт 😀"}');
export const HEADERS = { 'Content-Type': 'application/json', 'User-Agent': 'Olesa-Webhooks/test' };
/** Longer than a test may run: a test that passes with it did not wait for the deadline. */
const NEVER_MS = 600_000;

export let authority: Authority;
export let tls: { key: string; cert: string };
export let dns: DnsServer;
export let egress: Egress;
export const opened: { close(): unknown }[] = [];

/** Gives each test of the file a fresh `egress` and `dns`, and closes what it opened. */
export function useEgress() {
  beforeAll(async () => {
    authority = await createAuthority();
    tls = await authority.issue(['*.example.test', '127.0.0.1', '::1']);
  });
  beforeEach(async () => {
    dns = await startDnsServer();
    opened.push(dns);
    dns.set(HOST, ['127.0.0.1']);
    configure();
  });
  afterEach(async () => {
    for (const resource of opened.splice(0)) await resource.close();
  });
}

export function configure(options: Partial<EgressOptions> = {}) {
  egress = new Egress({
    allowLoopback: true,
    blockedCidrs: [`${FORBIDDEN}/32`],
    dnsServers: [dns.address],
    sendTimeoutMs: NEVER_MS,
    dnsTimeoutMs: NEVER_MS,
    ca: authority.rootPem,
    ...options,
  });
  opened.push(egress);
}

export async function listen(options: ReceiverOptions = {}) {
  const receiver = await startReceiver({ tls, ...options });
  opened.push(receiver);
  return Object.assign(receiver, { url: `https://${HOST}:${receiver.port}/hook` });
}

/** A listener that speaks neither TLS nor HTTP. Gives its URL. */
export async function listenTcp(onConnection: (socket: Socket) => void) {
  const server = createServer((socket) => onConnection(socket.on('error', () => undefined).resume()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  opened.push(server);
  return `https://${HOST}:${(server.address() as AddressInfo).port}/`;
}

export function post(url: string, addresses: string[], accountId?: string) {
  return egress.post({ url, addresses, headers: HEADERS, body: BODY, accountId });
}

export async function attempt(url: string, accountId?: string) {
  const resolved = await egress.resolve(url);
  return 'failure' in resolved ? resolved.failure : post(url, resolved.addresses, accountId);
}

export function success(httpStatus = 204) {
  return { httpStatus, error: null, hint: null };
}

/** Writes these bytes as the reply, and leaves the connection open. */
export function raw(reply: string): Respond {
  return (_request, response) => response.socket!.write(reply, 'latin1');
}

/** Writes `chunk` again and again until the client hangs up. */
export function keepWriting(response: ServerResponse, chunk: string) {
  const socket = response.socket!;
  const timer = setInterval(() => socket.write(chunk), 10);
  socket.once('close', () => clearInterval(timer));
}
